#include "admin/resume.hpp"

#include <utility>

#include "admin/pause.hpp"
#include "os/system.hpp"
#include "supervise/guardian.hpp"
#include "turn/recovery.hpp"
#include "turn/salvage.hpp"

namespace hold {
namespace {

using Cause = Ending::Cause;

bool has_lost_holds(const Paths& paths) {
  return !HeldRecord::lost_in(paths).empty();
}

// The guardian's work. It ends with kLookAgain once the way is clear.
Result<Ending> clear(const Turn& turn, bool force) {
  Salvage salvage(turn);
  std::string told;
  while (has_lost_holds(turn.station->paths)) {
    const auto wrecks =
        TRY(salvage.clear(force ? Salvage::Cleanup::kSkip : Salvage::Cleanup::kRun));
    if (wrecks.empty()) break;
    const Obstacle* obstacle = &wrecks[0].obstacle;
    if (obstacle->ends_wait && obstacle->ends_wait->cause == Cause::kLookAgain) continue;
    if (obstacle->ends_wait) return *obstacle->ends_wait;
    const Reason& reason = obstacle->reason;
    if (turn.waited() >= obstacle->overtime)
      return Ending{.cause = Cause::kGaveUp, .reason = reason.told()};
    if (turn.waited() > 1s && std::exchange(told, reason.key) != reason.key)
      os::say("waiting: " + reason.told());
    if (const auto ending = interruption(turn.events.wait(now() + 20ms))) return *ending;
  }
  return Ending{Cause::kLookAgain};
}

Result<Exit> report(const std::string& device, std::string_view state) {
  TRY(os::print(concat(device, " is ", state, "\n")));
  return Exit{};
}

}  // namespace

Result<Exit> resume_device(const Request& request, bool force, std::string_view why) {
  const Paths& paths = request.paths;
  const bool was_paused = TRY(lift_pause(paths, why));
  if (!has_lost_holds(paths)) return was_paused ? Exit{} : report(paths.device, "not blocked");

  TRY(os::require_own_proc());
  os::Events events = TRY(os::Events::take_over_signals());
  Narrator narrator(request);
  const auto station = TRY(Station::open(paths, request.settings, narrator));
  const Turn turn(Errand({request}), request, events, narrator, *station);
  Guardian guardian =
      TRY(Guardian::start(events, request.settings.spare, [&] { return clear(turn, force); }));
  Ending ending = TRY(guardian.attend(request.settings.survive_wait));
  if (ending.cause == Cause::kInterrupted) return exit_for(ending, request);

  if (ending.cause == Cause::kLookAgain) {
    if (force)
      narrator.detail(concat(os::own_account_name(), " has lifted the block by force",
                             why.empty() ? "" : ": ", why));
    if (!has_lost_holds(paths) || station->lock.is_held_by_another())
      return report(paths.device, "no longer blocked");
    ending.reason =
        "this account cannot remove its held record from " + join(paths.lock_directories(), " or ");
  }
  os::say(concat("cannot resume ", paths.device, ": ", ending.reason));
  return Exit{kExitHoldFailed};
}

}  // namespace hold
