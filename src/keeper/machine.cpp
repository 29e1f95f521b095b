#include "keeper/machine.hpp"

#include <array>
#include <utility>

namespace hold {
namespace {

using State = KeeperState;

constexpr Duration kHealthyRun = 1min;

}  // namespace

std::string_view name_of(KeeperState state) {
  constexpr std::array kNames{"waiting",  "starting", "serving",
                              "draining", "stopping", "backing off"};
  return kNames.at(static_cast<std::size_t>(state));
}

Machine::Order Machine::decide(Instant now, const Inputs& inputs) {
  if (inputs.is_wanted || inputs.queue_has_changed) quiet_since_ = now;
  const bool must_stop = inputs.is_wanted || inputs.must_leave || now >= idle_at();
  switch (state_) {
    case State::kBackingOff:
      if (now < state_ends_) break;
      state_ = State::kWaiting;
      [[fallthrough]];
    case State::kWaiting:
      return without_server(now, inputs);
    case State::kStarting:
      return must_stop ? dismiss() : Order::kNone;
    case State::kServing:
      if (!must_stop) break;
      state_ = State::kDraining;
      state_ends_ = after(now, rules_.drain);
      is_drained_ = false;
      [[fallthrough]];
    case State::kDraining:
      if (must_stop) return is_drained_ || now >= state_ends_ ? dismiss() : Order::kNone;
      state_ = State::kServing;
      break;
    case State::kStopping:
      break;
  }
  return Order::kNone;
}

// A guardian that has not started the server looks at the queue itself, and gives way.
Machine::Order Machine::without_server(Instant now, const Inputs& inputs) {
  if (inputs.must_leave) return has_guardian_ ? dismiss() : Order::kNone;
  const bool is_needed = rules_.idle == kForever || has_demand_;
  const bool may_serve =
      is_needed && !inputs.is_wanted && now >= after(quiet_since_, rules_.linger);
  // Its first act is to try a failed stop again, for which tickets wait too.
  if (has_guardian_ || (!may_serve && !inputs.stop_has_failed)) return Order::kNone;
  has_guardian_ = true;
  return Order::kLaunch;
}

Machine::Order Machine::dismiss() {
  state_ = State::kStopping;
  return Order::kDismiss;
}

Instant Machine::idle_at() const {
  return has_demand_ ? kNever : after(last_demand_, rules_.idle);
}

Instant Machine::deadline(Instant now) const {
  if (state_ == State::kDraining || state_ == State::kBackingOff) return state_ends_;
  if (state_ == State::kStarting || state_ == State::kServing) return idle_at();
  const Instant start = after(quiet_since_, rules_.linger);
  return state_ == State::kWaiting && start > now ? start : kNever;
}

void Machine::server_started(Instant now) {
  if (state_ != State::kWaiting || !has_guardian_) return;
  state_ = State::kStarting;
  started_at_ = now;
}

void Machine::server_is_ready() {
  if (state_ == State::kStarting) state_ = State::kServing;
}

void Machine::demand_changed(Instant now, bool has_demand) {
  has_demand_ = has_demand;
  last_demand_ = now;
}

std::optional<Duration> Machine::guardian_ended(Instant now, bool has_failed) {
  has_guardian_ = false;
  const auto started_at = std::exchange(started_at_, std::nullopt);
  if (started_at && now - *started_at >= kHealthyRun) back_off_ = {};
  state_ = has_failed ? State::kBackingOff : State::kWaiting;
  if (!has_failed) return std::nullopt;
  const Duration pause = back_off_.next();
  state_ends_ = now + pause;
  return pause;
}

}  // namespace hold
