#include "detach/journal.hpp"

#include <algorithm>

namespace hold {
namespace {

// It begins with a newline, so that a torn line before it spoils nothing.
std::string event_line(std::string_view event, unsigned run, const JobIndices& indices,
                       WallTime time, std::optional<int> exit_code) {
  Words ranges;
  for (std::size_t first = 0, last = 0; first < indices.size(); first = ++last) {
    while (last + 1 < indices.size() && indices[last + 1] == indices[last] + 1) ++last;
    ranges.push_back(concat(indices[first], last > first ? concat("-", indices[last]) : ""));
  }
  return concat("\n", event, " ", run, " ", join(ranges, ","), " ", time.time_since_epoch() / 1ns,
                " ", exit_code ? concat(*exit_code) : "-", " .\n");
}

// One that has a process ends through that.
void cancel_job(JobRun& job, WallTime time) {
  if (job.is_over()) return;
  job.is_cancelled = true;
  if (job.state != JobState::kPending && job.state != JobState::kLost) return;
  job.state = JobState::kCancelled;
  job.ended = time;
}

void enter_state(JobRun& job, JobState state, unsigned run, WallTime time,
                 std::optional<int> exit_code) {
  if (state == JobState::kPending) job = {.run = run};
  if (job.run != run) return;
  job.state = state;
  if (state == JobState::kLost) job.lose();
  if (state == JobState::kQueued) job.started.reset();
  if (state == JobState::kRunning) job.started = time;
  job.ended = job.has_ended() ? std::optional(time) : std::nullopt;
  job.exit_code = exit_code;
}

}  // namespace

std::string Journal::line(JobState state, unsigned run, const JobIndices& indices, WallTime time,
                          std::optional<int> exit_code) {
  return event_line(JobRun{state}.state_name(), run, indices, time, exit_code);
}

std::string Journal::cancel_line(const JobIndices& indices, WallTime time) {
  return event_line("cancel", 0, indices, time, std::nullopt);
}

void Journal::apply(std::string_view line) {
  const auto words = split(line, ' ');
  if (words.size() < 6 || words.back() != ".") return;
  const auto* name = std::ranges::find(JobRun::kStateNames, words[0]);
  const auto run = parse_number<unsigned>(words[1]);
  const auto time = parse_epoch(words[3], 1ns);
  const bool is_a_cancel = words[0] == "cancel";
  if (!run || !time || (name == JobRun::kStateNames.end() && !is_a_cancel)) return;
  last_run = std::max(last_run, *run);
  last_event = std::max(last_event, *time);
  if (*run == 1) last_event_of_first_run = std::max(last_event_of_first_run, *time);
  for (const std::string_view range : split(words[2], ',')) {
    const auto first = parse_number<std::size_t>(leading_digits(range));
    const auto last = parse_number<std::size_t>(range.substr(range.find('-') + 1));
    for (std::size_t index = first.value_or(jobs.size()); index < jobs.size() && index <= last;
         ++index) {
      is_a_cancel
          ? cancel_job(jobs[index], *time)
          : enter_state(jobs[index], static_cast<JobState>(name - JobRun::kStateNames.begin()),
                        *run, *time, parse_number<int>(words[4]));
    }
  }
}

}  // namespace hold
