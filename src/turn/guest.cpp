#include "turn/guest.hpp"

#include "os/system.hpp"
#include "supervise/guardian.hpp"
#include "turn/environment.hpp"
#include "turn/exit_code.hpp"
#include "turn/watcher.hpp"

namespace hold {
namespace {

Result<Ending> visit(const Request& request, const Errand& errand, os::Events& events,
                     const Narrator& narrator) {
  const Reentry& reentry = *errand.reentry;
  os::Command command = payload_of(request);
  if (reentry.has_lease()) command.mark = errand.mark;
  reentry.add_masks(command.environment);
  reentry.tag(command);
  TRY(reentry.join(errand.mark, request.settings.spare));

  Record record{.who = errand.who,
                .account = os::own_uid(),
                .user = os::own_account_name(),
                .started = wall_now(),
                .waited = now() - errand.arrived};
  RunReporter reporter(request, narrator, reentry);
  auto [ending, survivors] = supervise(command, events, run_rules(request), reporter);
  reentry.blame_time_limit(ending);
  reentry.leave(!survivors.empty());
  record.ended = wall_now();
  record.ran = now() - errand.arrived - *record.waited;
  record.outcome = outcome_of(ending);
  record.exit_code = exit_for(ending, request).code;
  record.signal = ending.payload.signal;
  record.usage = os::usage_of_children();
  record.notes = reporter.notes();
  tell_caller(request, record, narrator);
  return ending;
}

}  // namespace

Result<Ending> run_as_guest(const Request& request, const Errand& errand, os::Events& events) {
  const Narrator narrator(request);
  return TRY(Guardian::start(events, request.settings.spare,
                             [&] { return visit(request, errand, events, narrator); }))
      .attend(request.settings.survive_wait);
}

}  // namespace hold
