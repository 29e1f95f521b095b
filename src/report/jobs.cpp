#include "report/jobs.hpp"

#include <unistd.h>

#include <numeric>
#include <thread>

#include "base/back_off.hpp"
#include "base/escape.hpp"
#include "base/limits.hpp"
#include "os/dir.hpp"
#include "os/log.hpp"
#include "os/terminal.hpp"

namespace hold {
namespace {

int exit_code_of(const JobRun& job) {
  if (job.state == JobState::kDone) return 0;
  if (!job.started) return kExitNeverStarted;
  return job.exit_code.value_or(0) != 0 ? *job.exit_code : kExitHoldFailed;
}

std::string progress_line(const JobTally& tally) {
  constexpr std::size_t kWidth = 20;
  const std::size_t all = std::reduce(tally.counts.begin(), tally.counts.end());
  std::string bar((all - tally.waiting() - tally.count(JobState::kRunning)) * kWidth / all, '#');
  bar.resize(kWidth, '-');
  const auto left = tally.time_left();
  return concat("[", bar, "] ", tally.text(),
                left ? concat("; about ", roughly(*left), " to go") : "");
}

// Its command of --notify still belongs to a job.
void await_processes(const Selections& jobs) {
  for (const auto& [batch, indices] : jobs) {
    for (auto index = indices.rbegin(); index != indices.rend() && batch.is_in_use(); ++index) {
      while (batch.has_process(*index)) std::this_thread::sleep_for(2ms);
    }
  }
}

// Returns how far it has been printed.
Result<std::uint64_t> print_from(const std::string& path, std::uint64_t offset) {
  const auto log = TRY(os::Dir::open(parent_of(path))).open_to_read(name_of(path));
  if (!log) return log.failed_with(ENOENT) ? Result<std::uint64_t>(offset) : log.error();
  for (std::string bytes; !(bytes = TRY(log->read(limits::kMiB, offset))).empty();
       offset += bytes.size())
    TRY(os::print(bytes));
  return offset;
}

Result<> follow_log(Batch& batch, std::size_t index, std::uint64_t offset) {
  const unsigned run = batch.job(index).run;
  for (Instant last_news = now(); !os::stdout_has_no_reader();) {
    if (!batch.job(index).has_ended()) batch.refresh();
    const bool is_over =
        batch.job(index).run != run || (batch.job(index).has_ended() && !batch.has_process(index));
    if (const std::uint64_t end = TRY(print_from(batch.log_path(index, run), offset));
        std::exchange(offset, end) != end)
      last_news = now();
    if (is_over) break;
    std::this_thread::sleep_for(poll_interval(now() - last_news));
  }
  return {};
}

}  // namespace

void JobTally::add(const Batch& batch, const JobIndices& indices) {
  for (const std::size_t index : indices) {
    const JobRun& job = batch.job(index);
    ++counts.at(static_cast<std::size_t>(job.state));
    if (!job.started) continue;
    if (job.state == JobState::kRunning) running_for.push_back(wall_now() - *job.started);
    if (job.state != JobState::kDone && job.state != JobState::kFailed) continue;
    ++finished;
    seconds_run += in_seconds(job.ended.value_or(*job.started) - *job.started);
  }
}

std::optional<Duration> JobTally::time_left() const {
  if (finished == 0 || running_for.empty()) return std::nullopt;
  const double usual = seconds_run / static_cast<double>(finished);
  double work = usual * static_cast<double>(waiting());
  for (const Duration used : running_for) work += std::max(usual - in_seconds(used), 0.0);
  const double seconds = std::min(work / static_cast<double>(running_for.size()), 3e8);
  return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(seconds));
}

std::string JobTally::text() const {
  Words parts;
  for (const JobState state :
       {JobState::kDone, JobState::kRunning, JobState::kFailed, JobState::kPending,
        JobState::kCancelled, JobState::kSkipped, JobState::kLost}) {
    const bool is_waiting = state == JobState::kPending;
    if (const std::size_t number = is_waiting ? waiting() : count(state))
      parts.push_back(concat(number, " ", is_waiting ? "waiting" : JobRun{state}.state_name()));
  }
  return join(parts, ", ");
}

// Long enough for a weekend.
bool is_recent(const Batch& batch) {
  return batch.last_event() > wall_now() - 3 * 24h ||
         !std::ranges::all_of(batch.jobs(), &JobRun::has_ended);
}

std::vector<BatchStatus> look_at_batches(const Config& config) {
  constexpr std::size_t kNamed = 10;
  std::vector<BatchStatus> all;
  const auto store = JobStore::find(config);
  for (const Batch& batch : store ? store->all() : std::vector<Batch>{}) {
    BatchStatus status{batch.id(), batch.head(), {}, batch.last_event()};
    status.tally.add(batch, batch.all());
    for (std::size_t index = 0; index < batch.jobs().size() && status.lost.size() < kNamed;
         ++index) {
      if (batch.job(index).state == JobState::kLost) status.lost.push_back(batch.id_of(index));
    }
    if (!batch.head().is_sweep && status.tally.has_ended())
      status.exit_code = exit_code_of(batch.job(0));
    status.waits_for_others =
        !batch.head().after.empty() && status.tally.count(JobState::kPending) > 0 &&
        status.tally.count(JobState::kQueued) + status.tally.count(JobState::kRunning) == 0;
    if (is_recent(batch) || !status.lost.empty()) all.push_back(std::move(status));
  }
  return all;
}

Exit wait_for_jobs(Selections jobs, bool is_quiet) {
  JobTally tally;
  for (const Instant began = now();; std::this_thread::sleep_for(poll_interval(now() - began))) {
    tally = {};
    for (Selection& one : jobs) {
      one.batch.refresh();
      tally.add(one.batch, one.indices);
    }
    const auto screen = is_quiet ? std::nullopt : os::Screen::of(STDERR_FILENO);
    if (screen && screen->is_in_foreground)
      os::show_live(tally.has_ended() ? "" : progress_line(tally), screen->columns);
    if (tally.has_ended()) break;
  }
  await_processes(jobs);
  for (const auto& [batch, indices] : jobs) {
    for (const std::size_t index : indices) {
      const JobRun& job = batch.job(index);
      if (job.state == JobState::kDone) continue;
      const std::string hint = job.state == JobState::kLost
                                   ? "`hold rerun --lost` queues "
                                   : concat("`hold logs ", batch.id_of(index), "` tells of ");
      if (!is_quiet) os::say(concat(tally.text(), "; ", hint, quoted_label(batch.head().label)));
      return {exit_code_of(job)};
    }
  }
  return {};
}

Result<> print_logs(Selections jobs, bool follows) {
  const bool has_headings = jobs.size() > 1 || jobs[0].indices.size() > 1;
  bool has_any = false;
  for (auto& [batch, indices] : jobs) {
    const Words lines =
        has_headings && batch.head().is_sweep ? TRY(batch.description()).lines : Words{};
    for (const std::size_t index : indices) {
      const JobRun& job = batch.job(index);
      const std::string path = batch.log_path(index, job.run);
      const bool has_begun = job.started || (job.has_ended() && os::info_of(path));
      if (!has_begun && (!follows || job.has_ended())) continue;
      if (has_headings)
        TRY(os::print(concat(
            has_any ? "\n" : "", "==> ", batch.id_of(index), " ",
            printable(shorten(lines.empty() ? batch.head().label : lines[index], 200)), " <==\n")));
      has_any = true;
      const std::uint64_t printed = TRY(print_from(path, 0));
      if (follows) TRY(follow_log(batch, index, printed));
    }
  }
  if (!has_any) os::say("no such job has started; `hold status` tells why");
  return {};
}

}  // namespace hold
