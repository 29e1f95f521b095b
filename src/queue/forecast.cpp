#include "queue/forecast.hpp"

#include <algorithm>
#include <numeric>

namespace hold {

std::optional<Duration> Forecast::add(std::size_t count, std::optional<Duration> length,
                                      std::vector<std::size_t> among) {
  if (among.empty() || count == 0) {
    among.resize(free_in_.size());
    std::iota(among.begin(), among.end(), 0);
  }
  // Of those that are free by then, the first in the config's order are handed out.
  std::ranges::stable_sort(
      among, {}, [&](std::size_t member) { return std::max(free_in_[member], last_start_); });
  if (count > 0 && count < among.size()) among.resize(count);
  last_start_ = std::max(last_start_, free_in_[among.back()]);
  const Duration end =
      length && *length < kForever - last_start_ ? last_start_ + *length : kForever;
  for (const std::size_t member : among) free_in_[member] = end;
  return last_start_ == kForever ? std::nullopt : std::optional(last_start_);
}

}  // namespace hold
