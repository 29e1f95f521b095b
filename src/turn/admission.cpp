#include "turn/admission.hpp"

#include "turn/outlook.hpp"
#include "turn/refusal.hpp"

namespace hold {
namespace {

using Cause = Ending::Cause;

constexpr Duration kFleeting = 250ms;

}  // namespace

Admission::Admission(const Legs& legs) : legs_(legs) {
  for (const Leg& leg : legs) entrances_.emplace_back(leg.turn);
  entrances_.sort([](const Entrance& a, const Entrance& b) {
    return a.turn().who.device < b.turn().who.device;
  });
}

const Grant& Admission::grant_of(const Turn& turn) const {
  return std::ranges::find(entrances_, &turn, [](const Entrance& one) { return &one.turn(); })
      ->grant();
}

Result<std::optional<Ending>> Admission::wait() {
  for (;;) {
    const std::optional<Setback> setback = TRY(try_to_enter());
    if (setback && setback->obstacle.ends_wait) return setback->obstacle.ends_wait;
    publish(setback);
    // After locking, look again.
    if (const auto cause = TRY(lost_place(!setback))) return {Ending{*cause}};
    if (!setback) return interruption(legs_[0].turn.events.wait(now()));
    step_back(setback->obstacle);
    if (auto ending = TRY(wait_out(setback->obstacle, *setback->turn))) return ending;
  }
}

// Of several obstacles, one that no keeper could remove.
Result<std::optional<Admission::Setback>> Admission::try_to_enter() {
  if (kept_back_) {
    if (auto gate = own_gate()) return gate;
  }
  // We have told of this wait already, and the next word can do without being on time.
  const Turn& first = legs_[0].turn;
  const bool is_eager = !first_blocked_ && first.narrator.has_told_of_waiting() &&
                        !first.is_patient() && now() + kFleeting < first.wait_deadline();
  std::optional<Setback> setback;
  for (Entrance& entrance : entrances_) {
    auto obstacle = TRY(entrance.try_to_enter(is_eager));
    if (!obstacle) continue;
    if (obstacle->ends_wait || !obstacle->needs_keeper)
      return {Setback{*obstacle, &entrance.turn()}};
    if (!setback) setback = {*obstacle, &entrance.turn()};
  }
  return setback ? setback : stopped_caller();
}

std::optional<Admission::Setback> Admission::own_gate() {
  for (Entrance& entrance : entrances_) {
    if (auto gate = entrance.own_gate()) return Setback{*gate, &entrance.turn()};
  }
  return stopped_caller();
}

// We are deaf to Ctrl-Z, but a stopped waiter must not start.
std::optional<Admission::Setback> Admission::stopped_caller() const {
  Turn& turn = legs_[0].turn;
  const auto& lease = turn.request.lease;
  const auto caller = first_blocked_ || lease
                          ? os::Process::find(lease ? lease->acquirer : turn.who.pid)
                          : std::nullopt;
  if (!caller || !caller->is_stopped()) return std::nullopt;
  return Setback{{.reason = {"stopped", "stopped, and keeping its place"},
                  .recheck = kGatePoll,
                  .is_own_gate = true},
                 &turn};
}

Result<std::optional<Cause>> Admission::lost_place(bool about_to_claim) {
  for (const auto& [turn, place] : legs_) {
    if (const auto cause = TRY(place.check())) return cause;
    const Station& station = *turn.station;
    const bool lock_is_void =
        about_to_claim ? !station.lock.is_intact() : station.lock.should_be_reopened();
    if (lock_is_void || station.has_moved(turn.request.where)) return {Cause::kLookAgain};
  }
  return {std::nullopt};
}

// Tells those behind whether they may pass.
void Admission::publish(const std::optional<Setback>& setback) {
  setback ? courtesy_.waits_on(*setback->turn, setback->obstacle.reason) : courtesy_.end();
  kept_back_ = setback && setback->obstacle.is_own_gate;
  const bool is_passed = kept_back_ || (setback && setback->obstacle.lets_others_pass);
  for (const Leg& leg : legs_) {
    is_passed ? leg.place.kept_back(Place::Hindrance::kOwn, setback->obstacle.reason)
              : leg.place.free_to_start(Place::Hindrance::kOwn);
  }
}

void Admission::step_back(const Obstacle& obstacle) {
  for (const auto& [turn, place] : legs_) {
    turn.station->lock.release();
    place.needs_keeper(obstacle.needs_keeper);
  }
}

bool Admission::begins_to_watch(const os::Dir& dir) {
  return !watches_.contains(dir.path()) && (watches_[dir.path()] = os::watch_directory(dir));
}

Result<std::optional<Ending>> Admission::wait_out(const Obstacle& obstacle, Turn& turn) {
  const Station& station = *turn.station;
  // A keeper of another queue may have started since we came.
  if (first_blocked_) TRY(require_keepers_see(station.paths, turn.request.settings));
  if (!first_blocked_) first_blocked_ = now();
  const Instant deadline = after(turn.wait_deadline(), obstacle.overtime);
  if (now() >= deadline) {
    // The scripts' last words name no reason.
    if (turn.request.is_script()) turn.narrator.waiting(1, obstacle.reason);
    return {Ending{.cause = Cause::kGaveUp, .reason = turn.in_context(obstacle.reason.told())}};
  }
  const bool in_silence = obstacle.is_fleeting && now() < *first_blocked_ + kFleeting;
  for (const Leg& leg : legs_) {
    if (&leg.turn != &turn) leg.turn.narrator.stop_waiting();
  }
  const bool is_held =
      obstacle.reason.holder || (obstacle.ends_with_record && !obstacle.reason.needs_a_person);
  if (!in_silence)
    turn.narrator.waiting(1, obstacle.reason,
                          [&] { return is_held ? estimate_wait(turn, {}) : std::nullopt; });
  // It may have gone before the watch began.
  if (obstacle.ends_with_token && begins_to_watch(station.lock.token_dir())) return {std::nullopt};
  if (obstacle.ends_with_record && begins_to_watch(station.lock.sites().back().dir))
    return {std::nullopt};

  const auto sleeper =
      obstacle.lock != nullptr ? TRY(DeviceLock::sleep_on(*obstacle.lock)) : nullptr;
  const os::Fd exit = obstacle.ends_with ? os::watch_exit(*obstacle.ends_with) : os::Fd();
  if (obstacle.ends_with && !exit && !os::is_alive(*obstacle.ends_with)) return {std::nullopt};
  // The lock wakes us, so a long wait for it needs few looks at what else may have changed.
  const bool has_settled = obstacle.lock != nullptr && now() > *first_blocked_ + 2s;
  const Instant recheck = now() + (in_silence ? std::min(obstacle.recheck, kFleeting)
                                              : obstacle.recheck * (has_settled ? 5 : 1));
  const os::Event event =
      turn.events.wait(std::min({deadline, recheck, turn.narrator.still_waiting()}),
                       {sleeper ? sleeper->fd() : exit.get()});
  if (sleeper && event.kind == os::Event::Kind::kReady) sleeper->keep();
  return interruption(event);
}

}  // namespace hold
