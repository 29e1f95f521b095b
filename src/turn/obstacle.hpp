#pragma once

#include <optional>

#include "claim/device_lock.hpp"
#include "supervise/ending.hpp"
#include "turn/narrator.hpp"

namespace hold {

// What keeps the first in line from starting, and how to learn that it is gone.
struct Obstacle {
  Reason reason;
  Duration recheck = 1s;
  const DeviceLock::Site* lock = nullptr;  // to sleep on
  std::optional<Pid> ends_with{};
  bool ends_with_token = false;

  bool ends_with_record = false;
  bool is_own_gate = false;
  // As behind a gate: no holder's end would help us, so others may have what is free.
  bool lets_others_pass = false;
  // It is a keeper, or what a keeper may cause, such as heat.
  bool needs_keeper = false;
  // It is on its way out, so it is waited for this long past the limit on the wait.
  Duration overtime = 0s;
  // So short-lived that it is not worth a word, unless it stays.
  bool is_fleeting = false;
  // It is not to be waited out: this is how the wait ends.
  std::optional<Ending> ends_wait{};
};

}  // namespace hold
