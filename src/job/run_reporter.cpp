#include "job/run_reporter.hpp"

#include "os/system.hpp"
#include "state/measuring_flag.hpp"

namespace hold {

void RunReporter::notice(const RunEvent& event) {
  if (std::holds_alternative<event::Started>(event)) {
    // Leave the session only after the command has started, so that the command stays in the
    // caller's process group and on its terminal.
    os::leave_session();
  } else if (std::holds_alternative<event::CallerEnded>(event)) {
    if (request_.program != Program::kKeeper) events_.report(event::CallerEnded{});
  } else if (const auto* change = std::get_if<event::StopChanged>(&event)) {
    follow_stop(*change);
  } else if (const auto* timeout = std::get_if<event::TimeIsUp>(&event)) {
    log_.time_is_up(timeout->limit + request_.time_in_earlier_periods);
  } else if (const auto* crash = std::get_if<event::Crashed>(&event)) {
    report_crash(crash->status);
  } else if (const auto* spared = std::get_if<event::Spared>(&event)) {
    events_.report(*spared);
  } else if (const auto* left = std::get_if<event::EndingLeftovers>(&event)) {
    events_.report(*left);
  } else if (const auto* killed = std::get_if<event::Killing>(&event)) {
    events_.report(*killed);
  }
}

// Stops and continues `hold` along with the command. A shell takes its terminal back only when its
// own child stops, and its child is `hold`.
void RunReporter::follow_stop(const event::StopChanged& change) {
  if (!change.is_stopped && stopped_hold_)
    std::exchange(stopped_hold_, std::nullopt)->signal(SIGCONT);
  if (!change.is_stopped || request_.program == Program::kKeeper) return;
  // When background work is paused for a measurement, the shell should not see a stopped job.
  if (request_.is_background() && MeasuringFlag::is_anybody_measuring()) return;
  const auto hold = os::Process::find(log_.pid());
  if (!hold || hold->pid != os::parent_pid() || !hold->is_in_foreground || hold->is_stopped())
    return;
  // `hold` may be running because `fg` has just continued both. Only a second look can tell.
  const auto command = os::Process::find(change.command);
  if (!command || !command->is_stopped()) return;
  hold->signal(SIGTSTP);
  stopped_hold_ = hold;
}

// A shell normally reports a crash. It sees only our exit code, so we report the crash ourselves,
// unless we are going to die of the same signal.
void RunReporter::report_crash(os::ExitStatus status) const {
  if (status.signal == SIGINT || status.signal == SIGPIPE || request_.settings.reraise) return;
  const std::string text = concat("the command was killed by ", os::describe_signal(status.signal),
                                  status.dumped_core ? ", and dumped core" : "");
  log_.tell(Verbosity::kQuiet, text, text);
}

std::optional<Ending::Cause> RunReporter::watch() {
  if (has_lost_lease_ || reentry_.require_leases()) return std::nullopt;
  has_lost_lease_ = true;
  events_.report(event::OuterLeaseEnded{request_.lease.has_value()});
  return Ending::Cause::kCancelled;
}

Instant RunReporter::next_watch() const {
  return reentry_.has_lease() && !has_lost_lease_ ? now() + 200ms : kNever;
}

}  // namespace hold
