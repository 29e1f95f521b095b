#include "supervise/run.hpp"

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "os/group_witness.hpp"
#include "os/helper.hpp"
#include "os/log.hpp"
#include "supervise/termination.hpp"
#include "supervise/time_limit.hpp"

namespace hold {
namespace {

using Cause = Ending::Cause;
using Kind = os::Event::Kind;
using os::asks_to_end;

constexpr Duration kTick = 1s;
constexpr Duration kRelayDelay = 20ms;
// No event tells of a leftover that has come to be spared, by its exec or as a follow-up.
constexpr Duration kLookAtLeftovers = 20ms;
constexpr Duration kTimeToExec = 250ms;
constexpr Duration kTimeToSignalAll = 100ms;

class Run {
 public:
  Run(Pid payload, Tree& tree, os::Events& events, const RunRules& rules, RunObserver& observer)
      : payload_(payload), tree_(tree), events_(events), rules_(rules), observer_(observer) {
    tree_.watch(payload);
    if (rules.signals == RunRules::Signals::kPassedOn) witness_.emplace();
    observer.started();
  }

  RunResult finish() {
    while (state_ != State::kKilling && state_ != State::kOver) {
      handle(events_.wait(std::min({next_step(), next_tick_, observer_.next_watch()})));
      if (state_ != State::kOver) check_clock();
    }
    RunResult result{ending_, {}};
    if (state_ == State::kKilling) result.survivors = tree_.kill(rules_.survive_wait);
    if (const auto spared = tree_.spared(); !spared.empty()) observer_.spared(spared);
    const os::ExitStatus status = tree_.watched_status().value_or(os::ExitStatus{});
    result.ending.payload = status;
    if (!result.survivors.empty()) result.ending.cause = Cause::kSurvivors;
    if (result.ending.cause != Cause::kExited || status.signal == 0) return result;
    if (was_cancelled(status.signal)) {
      result.ending.cause = Cause::kCancelled;
      result.ending.signal = status.signal;
    } else {
      observer_.crashed(status);
    }
    return result;
  }

 private:
  // While settling, the payload has ended by itself, and what it left may do the same.
  enum class State { kRunning, kSettling, kInGrace, kKilling, kOver };

  Instant next_step() const {
    if (state_ == State::kRunning) return limit_.next_look();
    return std::min(deadline_, termination_ ? termination_->next_step() : now() + kLookAtLeftovers);
  }

  void handle(const os::Event& event) {
    if (event.kind == Kind::kChild) on_child();
    if (rules_.signals == RunRules::Signals::kIgnored) return;
    if (event.kind == Kind::kSignal) on_signal(event.signal);
    if (event.kind == Kind::kDismissed) {
      if (state_ == State::kRunning) observer_.dismissed();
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
    const bool any_left = tree_.reap();
    if (group_was_killed()) return lose_hold();
    const auto payload = tree_.watched_status() ? std::nullopt : os::Process::find(payload_);
    observer_.payload_is_stopped(payload && payload->is_stopped());
    if (!any_left) {
      state_ = State::kOver;
    } else if (state_ == State::kInGrace) {
      ask_to_end();
    } else if (state_ == State::kRunning && tree_.watched_status()) {
      start_settling();
    }
  }

  // A command that was interrupted has not ended by itself.
  void start_settling() {
    const Duration settle = asks_to_end(tree_.watched_status()->signal) && asks_to_end(last_signal_)
                                ? 0s
                                : rules_.settle;
    has_settled_ = settle == rules_.settle;
    state_ = State::kSettling;
    deadline_ = std::min(after(now(), std::max(settle, rules_.spare.empty() ? 0s : kTimeToExec)),
                         limit_.deadline());
  }

  void on_signal(os::Signal signal) {
    if (is_a_copy(signal)) return;
    last_signal_ = signal.number;
    const bool is_passed_on = rules_.signals == RunRules::Signals::kPassedOn;
    const bool ends = signal.is_fatal() &&
                      (asks_to_end(signal.number) || rules_.signals == RunRules::Signals::kStopAll);
    if (ends && !is_passed_on) return end_tree(Cause::kCancelled, signal.number);

    Processes reached = reached_directly(signal);
    const auto payload = tree_.watched_status() ? std::nullopt : os::Process::find(payload_);
    const bool is_term = signal.number == SIGTERM;
    if (payload && !payload->is_among(reached) && !(is_term && tree_was_asked_)) {
      os::signal_child(payload_, signal.number);
      reached.push_back(*payload);
    }
    if (!ends || (payload && !is_term)) return;
    blame(Cause::kCancelled, SIGTERM);
    start_grace();
    for (const os::Process& process : is_term&& termination_ ? reached : Processes{})
      termination_->has_heard(process);
    ask_to_end();
  }

  // A signal that is sent by name, as by killall, comes both directly and through `hold`.
  bool is_a_copy(os::Signal signal) {
    const auto [first, at] = std::exchange(last_arrival_, {signal, now()});
    return first.number == signal.number && first.is_relayed != signal.is_relayed &&
           now() < at + 1s;
  }

  // Those of the tree that have had this signal from its sender.
  Processes reached_directly(os::Signal signal) const {
    if (!witness_) return {};
    if (signal.from_manager)
      return witness_->has_seen(signal.number, kTimeToSignalAll) ? tree_.members() : Processes{};
    // One that came to us outside the group was sent by name, and that is the witness's too.
    const bool is_to_group = signal.is_relayed && witness_->has_seen(signal.number);
    if (is_to_group) witness_->forget(signal.number);
    Processes reached = is_to_group || signal.from_terminal ? tree_.members() : Processes{};
    std::erase_if(reached, [&](const os::Process& one) { return one.group != witness_->group(); });
    return reached;
  }

  void check_clock() {
    const bool is_tick = now() >= next_tick_;
    if (is_tick) next_tick_ = now() + kTick;
    if (is_tick && observer_.tick()) end_tree(Cause::kCancelled, SIGTERM);
    if (const auto cause = observer_.watch()) end_tree(*cause, 0);
    if (state_ == State::kRunning && limit_.is_up()) end_tree(Cause::kTimeLimit, 0);
    if (state_ == State::kSettling ||
        (state_ == State::kInGrace && (is_tick || now() >= next_step())))
      on_child();
    if (now() < deadline_) return;
    if (state_ == State::kSettling) {
      start_grace();
      ask_to_end();
    } else if (state_ == State::kInGrace) {
      if (const auto left = tree_.members(); !left.empty()) observer_.killing(left);
      state_ = State::kKilling;
    }
  }

  void end_tree(Cause cause, int signal) {
    if (state_ != State::kRunning && state_ != State::kSettling) return;
    tree_was_asked_ = state_ == State::kRunning;
    blame(cause, signal);
    start_grace();
    if (witness_ && witness_->has_seen(SIGTERM)) {  // its relay is still on the way
      for (const os::Process& process : tree_.members()) {
        if (process.group == witness_->group()) termination_->has_heard(process);
      }
    }
    ask_to_end();
  }

  void blame(Cause cause, int signal) {
    if (state_ == State::kRunning) ending_ = {.cause = cause, .signal = signal};
  }

  void start_grace() {
    if (state_ != State::kRunning && state_ != State::kSettling) return;
    termination_.emplace(rules_.grace, rules_.settle, has_settled_ && now() >= deadline_);
    state_ = State::kInGrace;
    deadline_ = after(now(), rules_.grace);
    observer_.grace_begins();
  }

  void ask_to_end() {
    if (state_ != State::kInGrace) return;
    Processes left = tree_.members();
    const bool has_ended = tree_.watched_status().has_value();
    if (!termination_->advance(left, has_ended ? std::nullopt : std::optional(payload_))) return;
    // The helper of a `hold` in the command is dying already, as fast as its driver lets it.
    std::erase_if(left, [](const os::Process& one) { return one.name == os::Helper::kName; });
    if (has_ended && !tree_was_asked_ && !left.empty() &&
        !std::exchange(has_named_leftovers_, true))
      observer_.ending_leftovers(left);
  }

  // A signal to the whole process group can kill the payload before `hold` has relayed it to us.
  bool was_cancelled(int fatal_signal) {
    if (!asks_to_end(fatal_signal)) return false;
    if (events_.parent_was_sent(fatal_signal) || (witness_ && witness_->has_seen(fatal_signal)))
      return true;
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
  std::optional<os::GroupWitness> witness_;
  TimeLimit limit_{rules_.time, observer_};
  std::optional<Termination> termination_;
  State state_ = State::kRunning;
  Instant deadline_ = kNever;  // of settling, or of the grace
  Instant next_tick_ = now() + kTick;
  Ending ending_{Cause::kExited};
  int last_signal_ = 0;
  std::pair<os::Signal, Instant> last_arrival_;
  bool tree_was_asked_ = false;  // by us, while the payload ran
  bool has_settled_ = false;
  bool has_named_leftovers_ = false;
};

}  // namespace

RunResult supervise(const os::Command& command, os::Events& events, const RunRules& rules,
                    RunObserver& observer) {
  Tree tree(rules.spare);
  const Result<Pid> payload = os::spawn(command, events);
  if (payload) return Run(*payload, tree, events, rules, observer).finish();
  os::say(payload.error().message);
  const int code = payload.failed_with(ENOENT) ? os::kExitNotFound : os::kExitNotRunnable;
  return {{Cause::kExited, {.code = code}}, {}};
}

}  // namespace hold
