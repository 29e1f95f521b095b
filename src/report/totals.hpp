#pragma once

#include <array>
#include <optional>
#include <vector>

#include "base/time.hpp"
#include "format/past_hold.hpp"
#include "format/record.hpp"

namespace hold {

// Totals over some holds.
struct Totals {
  void add(const PastHold& hold);
  void add(const Totals& other);
  Duration total_wait() const {
    return Duration(static_cast<std::int64_t>(std::min(wait_s, 9e9) * 1e9));
  }
  Duration mean_wait() const {
    return total_wait() / static_cast<std::int64_t>(std::max<std::size_t>(holds, 1));
  }

  std::size_t holds = 0;
  std::array<std::size_t, kOutcomeNames.size()> outcomes{};
  double wait_s = 0;
  double run_s = 0;
  double held_s = 0;  // once for each device or member
  // Over those holds that have the figure; unknown if none has.
  std::optional<double> device_s;
  std::optional<double> energy_j;
  std::size_t with_energy = 0;
};

std::size_t outcome_index(const PastHold& hold);

// Sorts them. Unknown if there are none.
std::optional<Duration> percentile(std::vector<Duration>& samples, unsigned percent);

}  // namespace hold
