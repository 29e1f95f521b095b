#pragma once

#include <functional>
#include <optional>

#include "os/events.hpp"
#include "supervise/ending.hpp"
#include "supervise/tree.hpp"

namespace hold {

// A forked copy of this process that does the holding, while this one stays where the caller can
// signal, stop or kill it. Each learns of the other's death at once and then ends the payload's
// tree, so no single kill leaves a payload unwatched.
class Guardian {
 public:
  using Work = std::function<Result<Ending>()>;

  static Result<Guardian> start(os::Events& events, const Work& work);

  void relay(os::Signal signal) const { os::relay(pid_, signal); }

  // Call when a child has changed. Gives the work's result once the guardian has exited. If it
  // died, its tree is killed first and the ending is kLost, or kSurvivors.
  std::optional<Result<Ending>> collect(Duration patience);

  // Passes signals on until then.
  Result<Ending> attend(Duration patience);

  // Without a verdict.
  bool has_died() const { return died_; }

 private:
  Guardian(os::Events& events, Tree tree, Pid pid, os::Fd verdict)
      : events_(events), tree_(std::move(tree)), pid_(pid), verdict_(std::move(verdict)) {}

  os::Events& events_;
  Tree tree_;
  Pid pid_;
  os::Fd verdict_;  // also the guardian's lifeline
  bool died_ = false;
};

}  // namespace hold
