#include "supervise/run.hpp"

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "os/helper.hpp"
#include "os/log.hpp"
#include "supervise/guardian.hpp"

namespace hold {
namespace {

using Cause = Ending::Cause;
using Kind = os::Event::Kind;

using os::asks_to_end;
constexpr Duration kTick = 1s;
constexpr Duration kRelayDelay = 20ms;

class Run {
 public:
  Run(Pid payload, Tree& tree, os::Events& events, const RunRules& rules, RunObserver& observer)
      : payload_(payload), tree_(tree), events_(events), rules_(rules), observer_(observer) {
    tree_.watch(payload);
    set_limit(rules.time);
  }

  RunResult finish() {
    while (state_ == State::kRunning || state_ == State::kInGrace) {
      handle(events_.wait(std::min({deadline_, warn_at_, next_tick_, observer_.next_watch()})));
      if (state_ != State::kOver) check_clock();
    }
    RunResult result{ending_, {}};
    if (state_ == State::kKilling) result.survivors = tree_.kill(rules_.survive_wait);
    if (const auto spared = tree_.spared(); !spared.empty()) observer_.spared(spared);
    result.ending.payload = tree_.watched_status().value_or(os::ExitStatus{});
    if (!result.survivors.empty()) result.ending.cause = Cause::kSurvivors;
    if (result.ending.cause == Cause::kExited && was_cancelled(result.ending.payload.signal)) {
      result.ending.cause = Cause::kCancelled;
      result.ending.signal = result.ending.payload.signal;
    }
    return result;
  }

 private:
  enum class State { kRunning, kInGrace, kKilling, kOver };

  void handle(const os::Event& event) {
    if (event.kind == Kind::kChild) on_child();
    if (rules_.signals == RunRules::Signals::kIgnored) return;
    if (event.kind == Kind::kSignal) on_signal(event.signal);
    if (event.kind == Kind::kDismissed && state_ == State::kRunning) {
      observer_.dismissed();
      end_tree(Cause::kCancelled, SIGTERM);
    }
    if (event.kind == Kind::kOrphaned) lose_hold();
  }

  void lose_hold() {
    ending_ = {Cause::kLost};
    state_ = State::kKilling;
  }

  // Of a process group that is killed, the payload may die before `hold` does.
  bool group_was_killed() const {
    const auto& status = tree_.watched_status();
    return status && status->signal == SIGKILL && rules_.signals != RunRules::Signals::kIgnored &&
           events_.parent_was_sent(SIGKILL);
  }

  void on_child() {
    bool any_left = tree_.reap();
    if (group_was_killed()) return lose_hold();
    const auto payload = tree_.watched_status() ? std::nullopt : os::Process::find(payload_);
    observer_.payload_is_stopped(payload && payload->is_stopped());
    if (any_left && tree_.watched_status() && state_ == State::kRunning) {
      tree_.let_spared_start();
      any_left = tree_.reap();
    }
    if (!any_left) {
      state_ = State::kOver;
    } else if (tree_.watched_status()) {
      auto leftovers = tree_.ask_to_end();
      // The helper of a `hold` in the command is dying already, as fast as its driver lets it.
      std::erase_if(leftovers, [](const auto& left) { return left.name == os::Helper::kName; });
      if (!leftovers.empty() && !tree_was_asked_) observer_.ending_leftovers(leftovers);
      start_grace();
    }
  }

  void on_signal(os::Signal signal) {
    last_signal_ = signal.number;
    if (tree_.watched_status()) return;
    const bool ends = signal.is_fatal() &&
                      (asks_to_end(signal.number) || rules_.signals == RunRules::Signals::kStopAll);
    if (ends && rules_.signals != RunRules::Signals::kPassedOn)
      return end_tree(Cause::kCancelled, signal.number);
    if (!signal.from_terminal) os::signal_child(payload_, signal.number);
    if (ends && signal.number == SIGTERM) {
      os::signal_child(payload_, SIGCONT);
      blame(Cause::kCancelled, SIGTERM);
      start_grace();
    }
  }

  void check_clock() {
    if (now() >= next_tick_) {
      next_tick_ = now() + kTick;
      if (tree_.watched_status()) on_child();  // no event tells of one that has come to be spared
      if (observer_.tick()) end_tree(Cause::kCancelled, SIGTERM);
    }
    if (const auto cause = observer_.watch()) end_tree(*cause, 0);
    if (state_ == State::kRunning && observer_.time_limit(rules_.time) != limit_)
      set_limit(observer_.time_limit(rules_.time));
    if (now() >= warn_at_) {
      warn_at_ = kNever;
      if (state_ == State::kRunning && now() < deadline_)
        observer_.time_runs_out(deadline_ - now());
    }
    if (now() < deadline_) return;
    if (state_ == State::kRunning) {
      observer_.time_is_up(limit_);
      end_tree(Cause::kTimeLimit, 0);
    } else if (state_ == State::kInGrace) {
      if (const auto left = tree_.members(); !left.empty()) observer_.killing(left);
      state_ = State::kKilling;
    }
  }

  // The warning comes a tenth of the limit before it.
  void set_limit(Duration limit) {
    limit_ = limit;
    deadline_ = after(started_, limit);
    warn_at_ = deadline_ == kNever
                   ? kNever
                   : deadline_ - std::clamp<Duration>(limit / 10,
                                                      std::min<Duration>(limit / 4, 10s), 10min);
  }

  void end_tree(Cause cause, int signal) {
    blame(cause, signal);
    tree_was_asked_ = true;
    tree_.ask_to_end();
    start_grace();
  }

  void blame(Cause cause, int signal) {
    if (state_ == State::kRunning) ending_ = {.cause = cause, .signal = signal};
  }

  void start_grace() {
    if (state_ != State::kRunning) return;
    state_ = State::kInGrace;
    deadline_ = after(now(), rules_.grace);
    observer_.grace_begins();
  }

  // A signal to the whole process group can kill the payload before `hold` has relayed it to us.
  bool was_cancelled(int fatal_signal) {
    if (!asks_to_end(fatal_signal)) return false;
    if (events_.parent_was_sent(fatal_signal)) return true;
    const Instant limit = now() + kRelayDelay;
    while (last_signal_ != fatal_signal) {
      const os::Event event = events_.wait(limit);
      if (event.kind == Kind::kDeadline || event.kind == Kind::kOrphaned) return false;
      last_signal_ = event.signal.number;
    }
    return true;
  }

  Pid payload_;
  Tree& tree_;
  os::Events& events_;
  const RunRules& rules_;
  RunObserver& observer_;

  State state_ = State::kRunning;
  Instant started_ = now();
  Duration limit_{};
  Instant warn_at_;
  Instant deadline_;  // of the state
  Instant next_tick_ = now() + kTick;
  Ending ending_{Cause::kExited};
  int last_signal_ = 0;
  bool tree_was_asked_ = false;
};

}  // namespace

RunResult supervise(const os::Command& command, os::Events& events, const RunRules& rules,
                    RunObserver& observer) {
  Tree tree(rules.spare);
  const Result<Pid> payload = os::spawn(command, events);
  if (!payload) {
    os::say(payload.error().message);
    return {
        {Cause::kExited, {.code = payload.failed_with(ENOENT) ? kExitNotFound : kExitNotRunnable}},
        {}};
  }
  observer.started();
  return Run(*payload, tree, events, rules, observer).finish();
}

}  // namespace hold
