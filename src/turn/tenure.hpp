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
  static Result<Tenure> begin(const Legs& legs);

  Guardian& guardian() { return guardian_; }
  // Call with the guardian's result. If it died, does what it left undone.
  // A keeper that goes on leaves the clean-up to its next guardian.
  Result<Ending> conclude(Result<Ending> result, bool may_clean_up = true);

 private:
  Tenure(Legs legs, std::vector<Claim> claims, Guardian guardian)
      : legs_(std::move(legs)), claims_(std::move(claims)), guardian_(std::move(guardian)) {}
  void take_over(const Turn& turn, const Claim& claim, const Ending& ending,
                 bool may_clean_up) const;

  Legs legs_;
  std::vector<Claim> claims_;  // kept open, so that their locks outlive the guardian
  Guardian guardian_;
};

}  // namespace hold
