#pragma once

#include "base/time.hpp"

#include <span>

// A label means the latest group of submissions that have it. A loop of submissions is one group,
// and a job that is corrected and submitted again begins the next.
namespace hold {

constexpr Duration kLongestPauseInALoop = 4s;

// What the rule needs to know of one submission.
struct Submission {
  WallTime submitted;
  std::optional<WallTime> ended;  // its first run; a rerun joins no groups
  std::optional<WallTime>
      closed;  // by `hold wait`, `hold cancel`, or a submission that found it lost
};

// The index of the first submission of the latest group. They are of one label, oldest first.
std::size_t start_of_latest_group(std::span<const Submission> submissions);

}  // namespace hold
