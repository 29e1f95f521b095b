#include "turn/take.hpp"

#include "os/log.hpp"
#include "os/spawn.hpp"
#include "os/system.hpp"
#include "os/terminal.hpp"
#include "turn/environment.hpp"
#include "turn/line.hpp"
#include "turn/nesting.hpp"
#include "turn/refusal.hpp"
#include "turn/tenure.hpp"
#include "turn/watcher.hpp"

namespace hold {
namespace {

using Cause = Ending::Cause;

// Under the outer hold's claim, but with this one's limits and its own leftovers ended.
Result<Ending> run_under_outer_hold(const Request& request, os::Events& events,
                                    const Narrator& narrator) {
  Guardian guardian = TRY(Guardian::start(events, request.settings.spare, [&]() -> Result<Ending> {
    RunReporter reporter(request, narrator);
    const os::Command command{request.command, environment_without_queue(request)};
    return supervise(command, events, run_rules(request), reporter).ending;
  }));
  return guardian.attend(request.settings.survive_wait);
}

Result<Ending> try_to_run(Turn& turn, Line& line) {
  const auto modes = os::TerminalModes::save();
  Tenure tenure = TRY(Tenure::begin(turn, line));
  const Ending ending =
      TRY(tenure.conclude(tenure.guardian().attend(turn.request.settings.survive_wait)));
  // A shell does this for a command that was killed, but it sees only that we exited.
  if (ending.payload.signal != 0 || ending.cause == Cause::kLost) modes.restore();
  return ending.cause == Cause::kLookAgain ? tenure.guardian().interrupted().value_or(ending)
                                           : ending;
}

Result<Ending> wait_and_run(Turn& turn, Line& line) {
  for (;;) {
    if (const auto ending = TRY(line.wait_until_first())) return *ending;
    Result<Ending> ending = try_to_run(turn, line);
    Station& station = *turn.station;
    if (!ending && !station.lock.is_intact()) {
      station.lock = TRY(DeviceLock::open(station.paths));  // its directory was deleted
    } else if (!ending || ending->cause != Cause::kLookAgain) {
      return ending;
    }
    line.free_to_start();
  }
}

}  // namespace

Result<Ending> take_device(const Request& request) {
  TRY(os::require_own_proc());
  os::Events events = TRY(os::Events::take_over_signals());
  if (request.settings.with_parent) {
    if (auto watched = events.watch_caller(); !watched)
      return Error{"--with-parent: " + watched.error().message};
  }
  os::never_wait_for_stderr();
  Narrator narrator(request);
  // Nothing is created for a hold that a keeper refuses, but a nested one may not need the queue.
  const Result<> seen = require_keepers_see(request.paths, request.settings);
  auto opened = seen ? Station::open(request.paths, request.settings, narrator) : seen.error();
  const bool may_be_nested = !opened || shows_signs_of_nesting() ||
                             (*opened)->lock.is_held_by_another() || (*opened)->token();
  const auto outer_holds =
      may_be_nested ? find_outer_holds(request.paths) : std::vector<OuterHold>{};
  for (const OuterHold& outer : outer_holds) {
    if (!outer.blocks(request.paths)) continue;
    if (request.reenter && outer.proved) return run_under_outer_hold(request, events, narrator);
    return outer.refusal(request.program);
  }
  const auto station = TRY(std::move(opened));
  if (request.paths.warning) narrator.notice(*request.paths.warning);
  for (const std::string& warning : warnings_about_homes(request.settings))
    narrator.notice(warning);

  Turn turn(request, events, narrator, *station);
  add_mark_to(outer_holds, turn.mark);
  Line line(turn);
  TRY(line.join());
  const Ending ending = TRY(wait_and_run(turn, line));
  if (ending.never_started()) {
    line.explain(ending);
    line.leave();
    turn.save(turn.record_of(ending));
  }
  return ending;
}

}  // namespace hold
