#pragma once

#include "base/back_off.hpp"
#include "base/time.hpp"

namespace hold {

// When the keeper may start its server. It is told the time, so tests need no clock.
class Schedule {
 public:
  Schedule(Duration linger, Instant now) : linger_(linger), quiet_since_(now) {}

  // A ticket is there, or has been since the last look.
  void queue_was_busy(Instant now) { quiet_since_ = now; }
  // The server ended by itself after running for `ran`. Returns the pause before the next try.
  Duration server_failed(Instant now, Duration ran);

  Instant start_at() const { return std::max(after(quiet_since_, linger_), retry_at_); }

 private:
  Duration linger_;
  Instant quiet_since_;
  Instant retry_at_{};
  BackOff back_off_;
};

}  // namespace hold
