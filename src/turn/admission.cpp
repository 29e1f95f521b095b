#include "turn/admission.hpp"

#include "turn/refusal.hpp"

namespace hold {
namespace {

using Cause = Ending::Cause;
using Kind = os::Event::Kind;

constexpr Duration kTimeToYield = 2min;  // a keeper's drain and grace, and then some
constexpr Duration kTimeToChangeHands = 1s;
constexpr Duration kFleeting = 250ms;

}  // namespace

Result<std::optional<Ending>> Admission::wait() {
  for (;;) {
    const std::optional<Obstacle> obstacle = TRY(try_to_enter());
    if (obstacle && obstacle->ends_wait) return obstacle->ends_wait;
    // After locking, look again.
    if (const auto cause = TRY(lost_place(!obstacle))) return {Ending{*cause}};
    if (!obstacle) return interruption(turn_.events.wait(now()));
    station_.lock.release();
    if (auto ending = TRY(wait_out(*obstacle))) return ending;
  }
}

Result<std::optional<Obstacle>> Admission::try_to_enter() {
  if (kept_back_) {
    if (auto gate = own_gate()) return gate;
    kept_back_ = false;
    place_.free_to_start();
  }
  if (const auto* busy = TRY(station_.lock.try_acquire())) return {lock_holder(*busy)};
  if (auto remains = TRY(recovery_.clear_the_way())) return remains;
  return own_gate();
}

std::optional<Obstacle> Admission::own_gate() {
  const auto gate = [](Reason reason) {
    return Obstacle{.reason = std::move(reason), .recheck = kGatePoll, .is_own_gate = true};
  };
  // We are deaf to Ctrl-Z, but a stopped waiter must not start.
  const auto caller = first_blocked_ ? os::Process::find(turn_.who.pid) : std::nullopt;
  if (caller && caller->is_stopped()) return gate({"stopped", "stopped, and keeping its place"});

  const GateReading reading = turn_.gates.read(station_.queue.dir());
  temperature_ = reading.temperature;
  const auto& sensor = turn_.gates.thermometer().file();
  if (sensor && !temperature_ && !std::exchange(warned_of_sensor_, true)) {
    turn_.narrator.notice(
        concat("no temperature can be read from ", *sensor, ", so heat keeps nothing back"));
  }
  if (!reading.closed) return std::nullopt;
  return gate({std::string(reading.closed->name), reading.closed->reason});
}

Obstacle Admission::lock_holder(const DeviceLock::Site& site) const {
  // We have told of this wait already, and the next word can do without being on time.
  const bool is_brief = !first_blocked_ && turn_.narrator.has_told_of_waiting() &&
                        now() + kFleeting < turn_.wait_deadline();
  if (is_brief)
    return {.reason = held_by(std::nullopt, station_), .lock = &site, .is_fleeting = true};

  const std::optional<Holder> holder = station_.holder();
  Obstacle obstacle{.reason = held_by(holder, station_), .lock = &site};
  if (!holder) {
    obstacle.reason.text = concat("something has locked ", site.lock.path(), " and left no record");
    obstacle.overtime = kTimeToChangeHands;
    obstacle.is_fleeting = true;
  } else if (holder->is_keeper && holder->id && keeper_will_yield(station_.paths)) {
    obstacle.reason.text += ", which is yielding";
    obstacle.overtime = kTimeToYield;
  }
  return obstacle;
}

Result<std::optional<Cause>> Admission::lost_place(bool about_to_claim) {
  if (const auto cause = TRY(place_.check())) return cause;
  const bool lock_is_void =
      about_to_claim ? !station_.lock.is_intact() : station_.lock.should_be_reopened();
  if (lock_is_void || station_.has_moved(turn_.request.where)) return {Cause::kLookAgain};
  return {std::nullopt};
}

Result<std::optional<Ending>> Admission::wait_out(const Obstacle& obstacle) {
  // A keeper of another queue may have started since we came.
  if (first_blocked_) TRY(require_keepers_see(station_.paths, turn_.request.settings));
  if (!first_blocked_) first_blocked_ = now();
  const Instant deadline = after(turn_.wait_deadline(), obstacle.overtime);
  if (now() >= deadline) {
    // The scripts' last words name no reason.
    if (turn_.request.is_script()) turn_.narrator.waiting(1, obstacle.reason);
    return {Ending{.cause = Cause::kGaveUp, .reason = obstacle.reason.text}};
  }

  const bool in_silence = obstacle.is_fleeting && now() < *first_blocked_ + kFleeting;
  if (!in_silence) turn_.narrator.waiting(1, obstacle.reason);
  if (obstacle.is_own_gate && !std::exchange(kept_back_, true))
    place_.kept_back(obstacle.reason.text);
  if (obstacle.ends_with_token && !token_changes_) {
    token_changes_ = os::watch_directory(station_.lock.token_dir());
    if (token_changes_) return {std::nullopt};  // it may have gone before the watch began
  }

  const auto sleeper =
      obstacle.lock != nullptr ? TRY(DeviceLock::sleep_on(*obstacle.lock)) : nullptr;
  const os::Fd exit = obstacle.ends_with ? os::watch_exit(*obstacle.ends_with) : os::Fd();
  if (obstacle.ends_with && !exit && !os::is_alive(*obstacle.ends_with)) return {std::nullopt};
  const Instant recheck = now() + std::min(obstacle.recheck, in_silence ? kFleeting : kForever);
  const os::Event event =
      turn_.events.wait(std::min(deadline, recheck), {sleeper ? sleeper->fd() : exit.get()});
  if (sleeper && event.kind == Kind::kReady) sleeper->keep();
  return interruption(event);
}

}  // namespace hold
