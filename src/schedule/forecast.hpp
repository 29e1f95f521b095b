#pragma once

#include "schedule/place.hpp"

namespace hold {

// Plays the queue forward through place(), with nobody passing the head.
class Forecast {
 public:
  explicit Forecast(std::size_t members);

  // Holders first, then waiters in order. A `count` of 0 is the whole device, and with no `among`
  // any member will do. Returns how soon it starts, unless that rests on something unknown.
  std::optional<Duration> add(std::size_t count, std::optional<Duration> length,
                              std::vector<std::size_t> among = {});

 private:
  void go_to_next_release();

  DeviceView view_;
  std::vector<Duration> free_in_;  // by member
  Duration time_{};
};

}  // namespace hold
