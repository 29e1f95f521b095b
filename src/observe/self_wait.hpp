#pragma once

#include "detach/job_store.hpp"

namespace hold {

// A command that waits for a detached job from inside a hold may wait for itself: the job needs the
// device, and the hold keeps that until the command ends. This notices it.
class SelfWaitCheck {
 public:
  SelfWaitCheck(const JobStore& store, const Config& config) : store_(store), config_(config) {}

  // Call while waiting for those jobs. It looks twice a second at most.
  Result<> require_progress(const Selections& jobs);

 private:
  const JobStore& store_;
  const Config& config_;
  Instant next_look_{};
};

}  // namespace hold
