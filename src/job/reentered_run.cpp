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
  reentry.make_findable(command);
  TRY(reentry.join(info.mark, request.settings.spare));

  const WallTime started = wall_now();
  const Duration waited = info.waited();
  RunReporter reporter(request, log, reentry);
  auto [ending, survivors] = supervise(command, events, run_rules(request), reporter);
  reentry.apply_time_limit(ending);
  reentry.leave(!survivors.empty());
  Record record = info.record_of(ending, request);
  record.started = started;
  record.ran = info.waited() - waited;
  record.waited = waited;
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
  return *TRY(guardian.wait_for_result(request.settings.survive_wait));
}

}  // namespace hold
