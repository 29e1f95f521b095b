#include "detach/label_groups.hpp"

namespace hold {

std::size_t start_of_latest_group(std::span<const Submission> submissions) {
  std::size_t start = 0;
  WallTime all_ended{};
  WallTime all_closed{};
  for (std::size_t next = 1; next < submissions.size(); ++next) {
    const Submission& last = submissions[next - 1];
    const WallTime closed = last.closed.value_or(WallTime::max());
    all_ended = std::max(all_ended, std::min(last.ended.value_or(WallTime::max()), closed));
    all_closed = std::max(all_closed, closed);

    const WallTime arrival = submissions[next].submitted;
    const bool has_live_jobs = all_ended > arrival;
    const bool is_a_loop = arrival - last.submitted < kLongestPauseInALoop && all_closed > arrival;
    if (has_live_jobs || is_a_loop) continue;
    start = next;
    all_ended = all_closed = {};
  }
  return start;
}

}  // namespace hold
