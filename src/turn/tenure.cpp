#include "turn/tenure.hpp"

#include "os/system.hpp"
#include "turn/exit_code.hpp"
#include "turn/holding.hpp"
#include "turn/recovery.hpp"

namespace hold {

Result<Tenure> Tenure::begin(Turn& turn, Place& place) {
  const Station& station = *turn.station;
  Claim claim = TRY(Claim::prepare(station.paths, station.lock, turn.held_text()));
  Holding holding(turn, place, claim);
  TRY(holding.prepare());
  Guardian guardian = TRY(Guardian::start(turn.events, turn.request.settings.spare, [&] {
    Result<Ending> result = holding.hold();
    station.lock.release();  // if it never started; its parent may be stopped
    return result;
  }));
  return Tenure(turn, std::move(claim), std::move(guardian));
}

Result<Ending> Tenure::conclude(Result<Ending> result, bool may_clean_up) {
  if (!guardian_.has_died()) return result;
  const HeldText held = claim_.text_on_file();
  if (held.started) take_over(held, *result, may_clean_up);
  turn_.station->lock.release();
  return held.started ? result : Ending{Ending::Cause::kLookAgain};
}

// The guardian may have got to any step, so we leave a lost hold and recover it as anyone would.
void Tenure::take_over(const HeldText& held, const Ending& ending, bool may_clean_up) {
  const Station& station = *turn_.station;
  Record record = lost_record(held, os::own_uid());
  record.exit_code = kExitHoldFailed;
  record.notes = {ending.reason};
  best_effort(station.history.append_unless_present(record));
  const auto& survivors = guardian_.survivors();
  turn_.narrator.alarm(
      concat("the hold is lost: ", ending.reason, ", so its command was killed",
             survivors.empty() ? "" : "; the next hold waits for " + os::describe(survivors)));

  std::string lines = HeldText::recorded_line();
  for (const os::Process& process : guardian_.suspects())
    lines += HeldText::suspect_line({process.pid, process.start_ticks});
  claim_.abandon(survivors, lines);
  // Whatever stays is recovered by the next holder.
  if (held.cleanup && !may_clean_up) return;
  if (const auto busy = station.lock.try_acquire(); busy && *busy == nullptr) {
    best_effort(Recovery(turn_, {.only_id = held.who.id}).clear_lost_holds());
  }
}

}  // namespace hold
