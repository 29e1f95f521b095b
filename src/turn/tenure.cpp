#include "turn/tenure.hpp"

#include "os/system.hpp"
#include "turn/exit_code.hpp"
#include "turn/holding.hpp"
#include "turn/lost_holds.hpp"

namespace hold {
namespace {

HeldText held_text(const Turn& turn) {
  const Paths& paths = turn.station->paths;
  const Settings& settings = turn.request.settings;
  const bool is_keeper = turn.request.program == Program::kKeeper;
  return {.who = turn.who,
          .boot = os::boot_id(),
          .pid_namespace = os::pid_namespace(),
          .queue = paths.queue,
          .token = paths.token,
          .private_token = paths.private_token,
          .keeper = is_keeper,
          .cleanup = settings.cleanup && !is_keeper,
          .spare = settings.spare,
          .marks = {turn.mark}};
}

}  // namespace

Result<Tenure> Tenure::begin(Turn& turn, Place& place) {
  const Station& station = *turn.station;
  Claim claim = TRY(Claim::prepare(station.paths, station.lock, held_text(turn)));
  Guardian guardian = TRY(Guardian::start(turn.events, turn.request.settings.spare, [&] {
    Result<Ending> result = Holding(turn, place, claim).hold();
    station.lock.release();  // if it never started; its parent may be stopped
    return result;
  }));
  return Tenure(turn, std::move(claim), std::move(guardian));
}

Result<Ending> Tenure::conclude(Result<Ending> result) {
  if (!guardian_.has_died()) return result;
  const HeldText held = claim_.text_on_file();
  if (held.started) take_over(held, *result);
  turn_.station->lock.release();
  return held.started ? result : Ending{Ending::Cause::kLookAgain};
}

// The guardian may have got to any step, so we leave a lost hold and recover it as anyone would.
void Tenure::take_over(const HeldText& held, const Ending& ending) {
  const Station& station = *turn_.station;
  Record record = lost_record(held, os::own_uid());
  record.exit_code = kExitHoldFailed;
  record.notes = {ending.reason};
  best_effort(station.history.append_unless_present(record));
  turn_.narrator.alarm(concat("the hold is lost: ", ending.reason, ", so its command was killed"));

  claim_.abandon("");
  // Whatever stays is recovered by the next holder.
  if (const auto busy = station.lock.try_acquire(); busy && *busy == nullptr) {
    best_effort(LostHolds(turn_, {.only_id = held.who.id}).clear());
  }
}

}  // namespace hold
