#include "job/reentered_run.hpp"

#include "job/run_observers.hpp"
#include "os/system.hpp"
#include "request/environment.hpp"
#include "request/exit_code.hpp"
#include "supervise/guardian.hpp"

namespace hold {
namespace {

WorkResult run_command(const Request& request, const HoldInfo& info, os::Events& events,
                       const ProgressLog& log) {
  const Reentry& reentry = *info.reentry;
  os::Command command = payload_of(request);
  if (reentry.has_lease()) command.mark = info.mark;
  reentry.add_masks(command.environment);
  reentry.inherited_fd(command);
  TRY(reentry.join(info.mark, request.settings.spare));

  Record record{.who = info.who,
                .account = os::own_uid(),
                .user = os::own_account_name(),
                .started = wall_now(),
                .waited = now() - info.arrived};
  RunReporter reporter(request, log, reentry);
  auto [ending, survivors] = supervise(command, events, run_rules(request), reporter);
  reentry.blame_time_limit(ending);
  reentry.leave(!survivors.empty());
  record.ended = wall_now();
  record.ran = now() - info.arrived - *record.waited;
  record.outcome = outcome_of(ending);
  record.exit_code = exit_for(ending, request).code;
  record.signal = ending.payload.signal;
  record.usage = os::usage_of_children();
  record.notes = reporter.notes();
  tell_caller(request, record, log);
  return {ending};
}

}  // namespace

Result<Ending> run_reentered(const Request& request, const HoldInfo& info, os::Events& events) {
  const ProgressLog log(request);
  Guardian guardian = TRY(Guardian::start(events, request.settings.spare,
                                          [&] { return run_command(request, info, events, log); }));
  return *TRY(guardian.attend(request.settings.survive_wait));
}

}  // namespace hold
