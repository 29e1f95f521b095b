#pragma once

#include "job/device_hold.hpp"

namespace hold {

// Chooses when a hold marks its tickets as holding. That wakes the next in line, whose preparations
// would take a core from our command while it loads. So the mark comes a little after the start.
// Between jobs that are too short for those preparations, it comes before the start.
class HoldingMark {
 public:
  explicit HoldingMark(const DeviceHolds& devices) : devices_(devices) {}

  void before_start();
  void after_start();
  Instant due() const { return due_; }
  bool is_set() const { return is_set_; }
  // Further calls do nothing.
  void set();

 private:
  bool expects_hand_off() const;

  const DeviceHolds& devices_;
  Instant became_first_ = now();  // about when the job before ours started
  Instant due_ = kNever;
  bool is_set_ = false;
};

}  // namespace hold
