#pragma once

#include "job/device_hold.hpp"
#include "observe/queue_plan.hpp"

// A waiter's part in backfill, bookings and `max_members`. Each decides for itself, by the same
// plan. The first in line only wakes whom that plan would start, so a hand-off wakes no others.
namespace hold {

struct Turn {
  bool may_start = false;
  bool is_outdated = false;
  Words members{};                      // that it may have, the best first
  std::optional<std::string> passed{};  // whom it would start before
  std::optional<Blocker> blocker{};     // unless it only waits for members or for its turn
};

// Behind the tickets `ahead`. Those that could start as well go first.
Turn plan_own_turn(DeviceHold& device, const Occupancy& occupancy, const Words& ahead);

class Waker {
 public:
  // Wakes the next that may start out of turn, if there is one.
  void wake_next(const DeviceHold& device);

 private:
  // Reading a long queue is slow, so one in which nobody could start is left alone for a while.
  std::string last_state_;
  Instant next_look_{};
};

// Tells a preemptible hold when its members are wanted.
class PreemptionWatch {
 public:
  explicit PreemptionWatch(const DeviceHolds& devices);

  // Call at each event, and at next_look().
  std::optional<std::string> wanted_by();
  Instant next_look() const { return is_due_ ? earliest_look_ : kNever; }

 private:
  const DeviceHolds& devices_;
  std::vector<os::Fd> watches_;
  Instant earliest_look_{};
  bool is_due_ = true;
};

}  // namespace hold
