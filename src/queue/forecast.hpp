#pragma once

#include <optional>
#include <vector>

#include "base/time.hpp"

namespace hold {

// Plays the queue forward, with nobody passing the head. It touches no file.
class Forecast {
 public:
  // A device that is no pool has one member.
  explicit Forecast(std::size_t members) : free_in_(std::max<std::size_t>(members, 1), 0s) {}

  // Holders first, then waiters in order. A `count` of 0 is the whole device, and with no `among`
  // any member will do. Returns how soon it starts, unless that rests on something unknown.
  std::optional<Duration> add(std::size_t count, std::optional<Duration> length,
                              std::vector<std::size_t> among = {});

 private:
  std::vector<Duration> free_in_;  // by member
  Duration last_start_{};
};

}  // namespace hold
