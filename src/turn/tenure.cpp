#include "turn/tenure.hpp"

#include "os/system.hpp"
#include "turn/exit_code.hpp"
#include "turn/holding.hpp"
#include "turn/lost_holds.hpp"
#include "turn/recovery.hpp"

namespace hold {

namespace {

Record record_of(const Claim& claim, const Ending& ending) {
  Record record = lost_record(claim.text_on_file(), os::own_uid());
  record.exit_code = kExitHoldFailed;
  record.notes = {ending.reason};
  return record;
}

}  // namespace

Result<Tenure> Tenure::begin(const Legs& legs) {
  std::vector<Claim> claims;
  for (const Leg& leg : legs) {
    leg.turn.narrator.stop_waiting();  // the guardian speaks from here on
    const Station& station = *leg.turn.station;
    claims.push_back(TRY(Claim::prepare(station.paths, station.lock, leg.turn.held_text())));
  }
  Holding holding(legs, claims);
  TRY(holding.prepare());
  const Turn& first = legs[0].turn;
  Guardian guardian = TRY(Guardian::start(first.events, first.request.settings.spare, [&] {
    Result<Ending> result = holding.hold();
    // If it never started; its parent may be stopped.
    for (const Leg& leg : legs) leg.turn.station->lock.release();
    return result;
  }));
  return Tenure(legs, std::move(claims), std::move(guardian));
}

Result<Ending> Tenure::conclude(Result<Ending> result, bool may_clean_up) {
  if (!guardian_.has_died()) return result;
  const auto is_staked = [](const Claim& claim) {
    return claim.text_on_file().started.has_value();
  };
  const bool has_started = std::ranges::any_of(claims_, is_staked);
  if (has_started) {
    const auto& survivors = guardian_.survivors();
    legs_[0].turn.narrator.alarm(
        concat("the hold is lost: ", result->reason, ", so its command was killed",
               survivors.empty() ? "" : "; the next hold waits for " + os::describe(survivors)));
  }
  for (std::size_t index = 0; index < legs_.size(); ++index) {
    const Turn& turn = legs_[index].turn;
    if (is_staked(claims_[index])) take_over(turn, claims_[index], *result, may_clean_up);
    turn.station->lock.release();
  }
  const Turn& first = legs_[0].turn;
  first.reentry->leave(!guardian_.survivors().empty() || !guardian_.suspects().empty());
  if (!has_started) return Ending{Ending::Cause::kLookAgain};
  for (const Leg& leg : legs_) leg.place.leave();
  tell_caller(first.request, record_of(claims_[0], *result), first.narrator);
  return result;
}

// The guardian may have got to any step, so we leave a lost hold and recover it as anyone would.
void Tenure::take_over(const Turn& turn, const Claim& claim, const Ending& ending,
                       bool may_clean_up) const {
  const Station& station = *turn.station;
  const HeldText held = claim.text_on_file();
  best_effort(station.record_lost(record_of(claim, ending)));
  claim.abandon(
      guardian_.survivors(),
      HeldText::recorded_line() + HeldText::suspect_lines(Survivor::all_of(guardian_.suspects())));
  // Whatever stays is recovered by the next holder.
  if (held.cleanup && !may_clean_up) return;
  if (const auto busy = station.lock.try_acquire(held.share); busy && *busy == nullptr)
    best_effort(Recovery(turn, {.only_id = held.who.id, .share = held.share}).clear_lost_holds());
}

}  // namespace hold
