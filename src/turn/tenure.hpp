#pragma once

#include "claim/claim.hpp"
#include "supervise/guardian.hpp"
#include "turn/place.hpp"
#include "turn/turn.hpp"

namespace hold {

// One attempt to claim the device, run the command on it and release it. A guardian does that
// work; this is its parent's side.
class Tenure {
 public:
  static Result<Tenure> begin(Turn& turn, Place& place);

  Guardian& guardian() { return guardian_; }
  // Call with the guardian's result. If it died, does what it left undone.
  // A keeper that goes on leaves the clean-up to its next guardian.
  Result<Ending> conclude(Result<Ending> result, bool may_clean_up = true);

 private:
  Tenure(Turn& turn, Claim claim, Guardian guardian)
      : turn_(turn), claim_(std::move(claim)), guardian_(std::move(guardian)) {}

  void take_over(const HeldText& held, const Ending& ending, bool may_clean_up);

  Turn& turn_;
  Claim claim_;  // kept open, so that its locks outlive the guardian
  Guardian guardian_;
};

}  // namespace hold
