#pragma once

#include <array>

#include "base/text.hpp"
#include "base/time.hpp"

namespace hold {

using JobIndices = std::vector<std::size_t>;  // in rising order

enum class JobState { kPending, kQueued, kRunning, kDone, kFailed, kCancelled, kSkipped, kLost };

// The latest run of one job.
struct JobRun {
  static constexpr std::array<std::string_view, 8> kStateNames{
      "pending", "queued", "running", "done", "failed", "cancelled", "skipped", "lost"};

  bool has_ended() const { return state >= JobState::kDone; }
  // A lost job has ended, but still waits to be rerun or cancelled.
  bool is_over() const { return has_ended() && state != JobState::kLost; }
  std::string_view state_name() const { return kStateNames.at(static_cast<std::size_t>(state)); }
  // Its processes are gone, and have not said how it ended.
  void lose() { state = is_cancelled ? JobState::kCancelled : JobState::kLost; }

  JobState state = JobState::kPending;
  bool is_cancelled = false;
  unsigned run = 1;
  std::optional<int> exit_code{};
  std::optional<WallTime> started{};
  std::optional<WallTime> ended{};
};

// What has become of a batch's jobs. Each line is appended in one write:
//
//   EVENT RUN JOBS TIME CODE .        failed 1 0-3,7 1798605982728093921 124 .
//
// EVENT is a state, or `cancel`. `pending` begins a new run, and the lines of older runs then count
// no more. JOBS count from 0, TIME is in nanoseconds, and CODE may be "-". A line without its dot
// was torn.
class Journal {
 public:
  explicit Journal(std::size_t count) : jobs(count) {}

  static std::string line(JobState state, unsigned run, const JobIndices& indices, WallTime time,
                          std::optional<int> exit_code = {});
  static std::string cancel_line(const JobIndices& indices, WallTime time);
  void apply(std::string_view line);

  std::vector<JobRun> jobs;
  unsigned last_run = 1;
  WallTime last_event{};
  WallTime last_event_of_first_run{};
};

}  // namespace hold
