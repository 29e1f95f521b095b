#include "schedule/forecast.hpp"

#include <algorithm>

namespace hold {

Forecast::Forecast(std::size_t members) : free_in_(std::max<std::size_t>(members, 1), 0s) {
  view_.members.resize(free_in_.size());
}

std::optional<Duration> Forecast::add(std::size_t count, std::optional<Duration> length,
                                      std::vector<std::size_t> among) {
  if (count == 0) among.clear();
  const std::size_t most = among.empty() ? free_in_.size() : among.size();
  const Need need{count == 0 ? most : std::min(count, most), std::move(among)};
  for (; time_ != kForever; go_to_next_release()) {
    const auto placed = place_by_what_is_known(need, view_);
    const auto* start = std::get_if<Start>(&placed);
    if (start == nullptr) continue;
    for (const std::size_t member : start->members) {
      free_in_[member] = length && *length < kForever - time_ ? time_ + *length : kForever;
      if (free_in_[member] > time_) view_.members[member].state.blocker = Held{};
    }
    return time_;
  }
  return std::nullopt;
}

void Forecast::go_to_next_release() {
  Duration next = kForever;
  for (const Duration free_in : free_in_) next = free_in > time_ ? std::min(next, free_in) : next;
  time_ = next;
  for (std::size_t member = 0; member < free_in_.size(); ++member) {
    if (free_in_[member] <= time_) view_.members[member].state.blocker.reset();
  }
}

}  // namespace hold
