#pragma once

#include "job/device_hold.hpp"

namespace hold {

// A flock(2) lock around a hold lasts until that hold has run. Another hold that needs the file for
// `also_lock` may stand before it, or before one that does. Then only a move to the front ends
// their wait.
class PriorityInheritance {
 public:
  explicit PriorityInheritance(DeviceHolds& devices) : devices_(devices) {}

  // Whether is_due() has found any such lock, and so a reason to keep looking.
  bool applies() const { return applies_.value_or(false); }
  // Call at each look that finds so many tickets ahead.
  bool is_due(std::size_t ahead);
  // False if the hold has been cancelled.
  Result<bool> move_to_front();

 private:
  struct Standstill {
    Instant since;
    std::size_t ahead;
  };

  DeviceHolds& devices_;
  std::optional<bool> applies_;
  std::optional<Standstill> standstill_;
};

}  // namespace hold
