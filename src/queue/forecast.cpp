#include "queue/forecast.hpp"

#include <algorithm>

namespace hold {

std::optional<Duration> Forecast::add(std::size_t count, std::optional<Duration> length) {
  const std::size_t needed = count == 0 ? free_in_.size() : std::min(count, free_in_.size());
  last_start_ = std::max(last_start_, free_in_[needed - 1]);
  const Duration end =
      length && *length < kForever - last_start_ ? last_start_ + *length : kForever;
  std::fill_n(free_in_.begin(), needed, end);
  std::ranges::sort(free_in_);
  return last_start_ == kForever ? std::nullopt : std::optional(last_start_);
}

}  // namespace hold
