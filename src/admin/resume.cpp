#include "admin/resume.hpp"

#include <algorithm>
#include "os/system.hpp"
#include "turn/lost_holds.hpp"

namespace hold {
namespace {

constexpr Duration kPoll = 20ms;

bool has_lost_holds(const Paths& paths) {
  return std::ranges::any_of(HeldRecord::all_in(paths.lock_directories()),
                             [](const HeldRecord& record) { return !record.has_owner(); });
}

// One try. The lock is busy while the first in line makes a try of its own.
Result<std::optional<Obstacle>> try_to_clear(const Turn& turn, LostHolds& lost_holds) {
  const os::Unstoppable while_we_lock;
  const DeviceLock& lock = turn.station->lock;
  if (TRY(lock.try_acquire()) != nullptr) {
    return {
        Obstacle{.reason = {"busy", "another hold has the lock, and may be running the clean-up"},
                 .overtime = turn.request.settings.cleanup_time}};
  }
  auto obstacle = lost_holds.clear();
  lock.release();
  return obstacle;
}

Result<Exit> report(const std::string& device, std::string_view state) {
  TRY(os::print(concat(device, " is ", state, "\n")));
  return Exit{};
}

}  // namespace

Result<Exit> resume_device(const Request& request, bool force) {
  const std::string& device = request.paths.device;
  if (!has_lost_holds(request.paths)) return report(device, "not blocked");

  TRY(os::require_own_proc());
  os::Events events = TRY(os::Events::take_over_signals());
  Narrator narrator(request);
  const auto station = TRY(Station::open(request.paths, request.settings, narrator));
  const Turn turn(request, events, narrator, *station);
  LostHolds lost_holds(turn, {.skip_cleanup = force});
  std::string last_told;
  while (has_lost_holds(request.paths)) {
    const std::optional<Obstacle> obstacle = TRY(try_to_clear(turn, lost_holds));
    if (!obstacle) break;
    std::optional<Ending> ending = obstacle->ends_wait;
    if (!ending && turn.waited() >= obstacle->overtime) {
      os::say(concat(device, " is still blocked: ", obstacle->reason.text));
      return Exit{kExitHoldFailed};
    }
    if (!ending && turn.waited() > 1s &&
        std::exchange(last_told, obstacle->reason.key) != obstacle->reason.key) {
      os::say("waiting: " + obstacle->reason.text);
    }
    if (!ending) ending = interruption(events.wait(now() + kPoll));
    if (ending && ending->cause == Ending::Cause::kInterrupted) return exit_for(*ending, request);
  }
  if (has_lost_holds(request.paths) && !station->lock.is_held_by_another()) {
    return Error{concat(
        "cannot remove the held record in ", request.paths.lock_directories().front(), " or ",
        request.paths.lock_directories().back(), "; have its owner or root do this")};
  }
  if (force) narrator.detail(concat(os::own_account_name(), " has lifted the block by force"));
  return report(device, "no longer blocked");
}

}  // namespace hold
