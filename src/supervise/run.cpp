#include "supervise/run.hpp"

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "os/group_signals.hpp"
#include "os/helper.hpp"
#include "os/log.hpp"
#include "supervise/supervisor.hpp"
#include "supervise/termination.hpp"
#include "supervise/unfinished_work.hpp"

namespace hold {
namespace {

using Cause = Ending::Cause;
using Kind = os::Event::Kind;
using os::asks_to_end;

constexpr Duration kRelayDelay = 20ms;
// A leftover process can become spared by an exec or by turning into a follow-up. No event reports
// that, so we poll.
constexpr Duration kLookAtLeftovers = 20ms;
constexpr Duration kTimeToExec = 250ms;
constexpr Duration kTimeToSignalAll = 100ms;

class Run final : Supervisor {
 public:
  Run(Pid payload, Tree& tree, os::Events& events, const RunRules& rules, RunObserver& observer)
      : Supervisor(events, rules, observer), payload_(payload), tree_(tree) {
    tree_.watch(payload);
    if (rules.signals == RunRules::Signals::kPassedOn)
      group_signals_ = rules.group_signals ? rules.group_signals : &own_group_signals_.emplace();
    // We note the session now, before the observer leaves it.
    if (rules.is_detached) session_ = os::own_session();
    observer.notice(event::Started{});
  }

  RunResult finish() {
    RunResult result{watch(), {}};
    if (state_ == State::kKilling) {
      observer_.notice(event::AboutToKillTree{});
      result.survivors = tree_.kill(rules_.survive_wait);
    }
    if (const auto spared = tree_.spared(); !spared.empty())
      observer_.notice(event::Spared{spared});
    const os::ExitStatus status = tree_.watched_status().value_or(os::ExitStatus{});
    result.ending.payload = status;
    if (!result.survivors.empty()) result.ending.cause = Cause::kSurvivors;
    if (result.ending.reason.empty()) result.ending.reason = ended_leftovers_;
    if (result.ending.cause == Cause::kExited && status.code == 0 && has_cut_work_short_)
      result.ending.cause = Cause::kWorkCutShort;
    if (result.ending.cause != Cause::kExited || status.signal == 0) return result;
    if (was_cancelled(status.signal)) {
      result.ending.cause = Cause::kCancelled;
      result.ending.signal = status.signal;
    } else {
      observer_.notice(event::Crashed{status});
    }
    return result;
  }

 private:
  // kSettling means that the payload has ended by itself, and its leftovers get time to do the
  // same.
  enum class State { kRunning, kSettling, kInGrace, kKilling, kOver };

  bool is_running() const override { return state_ == State::kRunning; }
  bool is_over() const override { return state_ == State::kKilling || state_ == State::kOver; }

  Instant next_step() const override {
    if (is_running()) return kNever;
    return std::min(step_ends_,
                    termination_ ? termination_->next_step() : now() + kLookAtLeftovers);
  }

  void handle(const os::Event& event) override {
    if (event.kind == Kind::kChild) on_child();
    if (rules_.signals == RunRules::Signals::kIgnored) return;
    if (event.kind == Kind::kSignal) on_signal(event.signal);
    if (event.kind == Kind::kDismissed) {
      if (state_ == State::kRunning) observer_.notice(event::CallerEnded{});
      end({.cause = Cause::kCancelled, .signal = SIGTERM});
    }
    if (event.kind == Kind::kReadersGone) observer_.notice(event::ReadersGone{});
    if (event.kind == Kind::kOrphaned) lose_hold();
  }

  void lose_hold() {
    ending_ = {Cause::kLost};
    state_ = State::kKilling;
  }

  // When a whole process group is killed, the payload may die before `hold` does.
  bool group_was_killed() const {
    const auto& status = tree_.watched_status();
    return status && status->signal == SIGKILL && rules_.signals != RunRules::Signals::kIgnored &&
           events_.parent_was_sent(SIGKILL);
  }

  void on_child() {
    const bool any_left = tree_.reap();
    if (group_was_killed()) return lose_hold();
    const auto payload = tree_.watched_status() ? std::nullopt : os::Process::find(payload_);
    observer_.notice(event::StopChanged{payload_, payload && payload->is_stopped()});
    if (!any_left) {
      state_ = State::kOver;
    } else if (state_ == State::kInGrace) {
      ask_to_end();
    } else if (state_ == State::kRunning && tree_.watched_status()) {
      start_settling();
    }
  }

  // An interrupted command has not ended by itself, so its leftovers get no time to settle.
  void start_settling() {
    const Duration settle = asks_to_end(tree_.watched_status()->signal) && asks_to_end(last_signal_)
                                ? 0s
                                : rules_.settle;
    has_settled_ = settle == rules_.settle;
    state_ = State::kSettling;
    payload_ended_ = os::ticks_since_boot();
    step_ends_ = std::min(after(now(), std::max(settle, rules_.spare.empty() ? 0s : kTimeToExec)),
                          deadline());
  }

  void on_signal(os::Signal signal) {
    if (is_a_copy(signal)) return;
    last_signal_ = signal.number;
    const bool is_passed_on = rules_.signals == RunRules::Signals::kPassedOn;
    const bool ends = signal.is_fatal() &&
                      (asks_to_end(signal.number) || rules_.signals == RunRules::Signals::kStopAll);
    if (ends) observer_.notice(event::AskedToEnd{signal.number});
    if (ends && !is_passed_on) return end({.cause = Cause::kCancelled, .signal = signal.number});

    Processes reached = reached_directly(signal);
    const auto payload = tree_.watched_status() ? std::nullopt : os::Process::find(payload_);
    const bool is_term = signal.number == SIGTERM;
    if (payload && !payload->is_among(reached) && !(is_term && tree_was_asked_)) {
      os::signal_child(payload_, signal.number);
      reached.push_back(*payload);
    }
    if (!ends || (payload && !is_term)) return;
    if (is_running()) ending_ = {.cause = Cause::kCancelled, .signal = SIGTERM};
    start_grace();
    for (const os::Process& process : is_term&& termination_ ? reached : Processes{})
      termination_->mark_already_signalled(process);
    ask_to_end();
  }

  // A signal that is sent by program name, as killall does, arrives both directly and through
  // `hold`.
  bool is_a_copy(os::Signal signal) {
    const auto [first, at] = std::exchange(last_arrival_, {signal, now()});
    return first.number == signal.number && first.is_relayed != signal.is_relayed &&
           now() < at + 1s;
  }

  // Returns the processes of the tree that got this signal directly from its sender.
  Processes reached_directly(os::Signal signal) const {
    if (!group_signals_) return {};
    if (signal.from_manager)
      return group_signals_->has_seen(signal.number, kTimeToSignalAll) ? tree_.members()
                                                                       : Processes{};
    // A signal that reached us directly, outside the group, was sent by program name. It reaches
    // our helper too, so in that case the helper cannot tell us whether the group got it.
    const bool is_to_group = signal.is_relayed && group_signals_->has_seen(signal.number);
    if (is_to_group) group_signals_->forget(signal.number);
    Processes reached = is_to_group || signal.from_terminal ? tree_.members() : Processes{};
    std::erase_if(reached,
                  [&](const os::Process& one) { return one.group != group_signals_->group(); });
    return reached;
  }

  void advance(bool is_tick) override {
    if (state_ == State::kSettling ||
        (state_ == State::kInGrace && (is_tick || now() >= next_step())))
      on_child();
    if (now() < step_ends_) return;
    if (state_ == State::kSettling) {
      start_grace();
      ask_to_end();
    } else if (state_ == State::kInGrace) {
      if (const auto left = tree_.members(); !left.empty()) observer_.notice(event::Killing{left});
      state_ = State::kKilling;
    }
  }

  void end(const Ending& ending) override {
    if (state_ != State::kRunning && state_ != State::kSettling) return;
    tree_was_asked_ = state_ == State::kRunning;
    // The command's leftovers may be its real work, which a cancel now cuts short.
    const bool is_a_cancel = ending.cause == Cause::kCancelled && ending.signal == 0;
    if (is_running() || is_a_cancel) ending_ = ending;
    start_grace();
    // The process group may have had a TERM that `hold` has not relayed to us yet.
    if (group_signals_ && group_signals_->has_seen(SIGTERM)) {
      for (const os::Process& process : tree_.members()) {
        if (process.group == group_signals_->group()) termination_->mark_already_signalled(process);
      }
    }
    ask_to_end();
  }

  void start_grace() {
    if (state_ != State::kRunning && state_ != State::kSettling) return;
    termination_.emplace(rules_.grace, rules_.settle, has_settled_ && now() >= step_ends_);
    state_ = State::kInGrace;
    step_ends_ = after(now(), rules_.grace);
    observer_.notice(event::GraceBegins{});
  }

  void ask_to_end() {
    if (state_ != State::kInGrace) return;
    Processes left = tree_.members();
    const bool has_ended = tree_.watched_status().has_value();
    if (!termination_->advance(left, has_ended ? std::nullopt : std::optional(payload_))) return;
    // The helper of a nested `hold` is already exiting, as fast as its driver allows, so we do not
    // report it.
    std::erase_if(left, [](const os::Process& one) { return one.name == os::Helper::kName; });
    if (has_ended && !tree_was_asked_ && !left.empty() &&
        !std::exchange(has_named_leftovers_, true))
      report_leftovers(left);
  }

  // With a settling time of 0, the user intends the leftovers to be ended, so no work counts as cut
  // short.
  void report_leftovers(const Processes& left) {
    observer_.notice(event::EndingLeftovers{left});
    if (!rules_.is_detached) return;
    ended_leftovers_ = os::describe(left);
    has_cut_work_short_ = rules_.settle > 0s && has_unfinished_work(left, payload_ended_, session_);
  }

  // A signal to the whole process group can kill the payload before `hold` has relayed it to us.
  bool was_cancelled(int fatal_signal) {
    if (!asks_to_end(fatal_signal)) return false;
    if (events_.parent_was_sent(fatal_signal) ||
        (group_signals_ && group_signals_->has_seen(fatal_signal)))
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
  std::optional<os::GroupSignals> own_group_signals_;
  const os::GroupSignals* group_signals_ = nullptr;
  std::optional<Termination> termination_;
  State state_ = State::kRunning;
  Instant step_ends_ = kNever;  // when settling or the grace period ends
  int last_signal_ = 0;
  std::pair<os::Signal, Instant> last_arrival_;
  bool tree_was_asked_ = false;  // we asked the tree to end while the payload was running
  bool has_settled_ = false;
  bool has_named_leftovers_ = false;
  Pid session_{};
  std::uint64_t payload_ended_ = 0;  // in ticks since boot
  std::string ended_leftovers_;
  bool has_cut_work_short_ = false;
};

}  // namespace

RunResult supervise(os::Command command, os::Events& events, const RunRules& rules,
                    RunObserver& observer) {
  Tree tree(rules.spare);
  tree.on_end_of_other(std::bind_front(&RunObserver::child_ended, &observer));
  const Result<Pid> payload = os::spawn(std::move(command), events);
  if (payload) return Run(*payload, tree, events, rules, observer).finish();
  os::say(payload.error().message);
  const int code = payload.failed_with(ENOENT) ? os::kExitNotFound : os::kExitNotRunnable;
  Ending ending{Cause::kExited, {.code = code}};
  ending.lacked_resources =
      payload.failed_with(EAGAIN) || payload.failed_with(ENOMEM) || payload.failed_with(ENFILE);
  return {ending, {}};
}

}  // namespace hold
