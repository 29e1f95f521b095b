#pragma once

#include <functional>
#include <optional>

#include "os/events.hpp"
#include "supervise/ending.hpp"
#include "supervise/tree.hpp"

namespace hold {

// With no ending nothing has run, and the hold goes back to waiting.
using WorkResult = Result<std::optional<Ending>>;

// A forked copy of this process that does the holding, while this one stays where the caller can
// signal, stop or kill it. Each learns of the other's death at once and then ends the payload's
// tree, so no single kill leaves a payload unwatched.
class Guardian {
 public:
  using Work = std::function<WorkResult()>;

  static Result<Guardian> start(os::Events& events, const Words& spare, const Work& work);

  void relay(os::Signal signal) const { os::relay(pid_, signal); }
  void dismiss() const { os::dismiss(pid_); }
  void wake() const { os::signal_child(pid_, SIGCONT); }

  // Call when a child has changed. Gives the work's result once the guardian has exited. If it
  // died, its tree is killed first and the ending is kLost, or kSurvivors.
  std::optional<WorkResult> collect(Duration timeout);

  // Passes signals on until then. The end of a watched process it sees for itself.
  WorkResult wait_for_result(Duration timeout);

  // What would have ended a wait, among all that wait_for_result() passed on.
  const std::optional<Ending>& interrupted() const { return interrupted_; }
  // Without a result.
  bool has_died() const { return in_charge_ != nullptr; }

  // What that left: those that could not be killed, and those that may not be the payload's.
  const std::vector<os::Process>& survivors() const { return survivors_; }
  const std::vector<os::Process>& suspects() const { return suspects_; }

 private:
  Guardian(os::Events& events, Tree tree, Pid pid, os::Fd result_pipe)
      : events_(events), tree_(std::move(tree)), pid_(pid), result_pipe_(std::move(result_pipe)) {}

  os::Events& events_;
  Tree tree_;
  Pid pid_;
  os::Fd result_pipe_;

  std::optional<Ending> interrupted_;
  std::vector<os::Process> survivors_;
  std::vector<os::Process> suspects_;
  std::unique_ptr<os::Unstoppable> in_charge_;  // once its work has fallen to us
};

}  // namespace hold
