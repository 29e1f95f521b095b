#include "base/escape.hpp"
#include "report/status.hpp"

namespace hold {
namespace {

std::string lost_jobs(const BatchStatus& batch) {
  constexpr std::size_t kNamed = 3;
  const std::size_t named = std::min(kNamed, batch.lost.size());
  const std::string ids = batch.head.is_sweep
                              ? concat(" (", join(std::span(batch.lost).first(named), ", "),
                                       batch.lost.size() > named ? ", ...)" : ")")
                              : "";
  return ids + "; `hold rerun --lost` queues " + (batch.lost.size() == 1 ? "it" : "them");
}

std::string progress_of(const BatchStatus& batch, const DeviceStatus& device) {
  const JobTally& tally = batch.tally;
  Words others;
  for (const std::string& name : batch.head.after_names) others.push_back(quoted_label(name));
  std::string text = batch.head.is_sweep ? tally.text() : tally.text().substr(2);
  if (!batch.lost.empty()) return text + lost_jobs(batch);
  if (batch.waits_for_others)
    return concat(batch.head.is_sweep ? text + "; " : "", "waits for ", join(others, ", "),
                  " to succeed");
  if (tally.count(JobState::kFailed) > 0 && batch.exit_code)
    text += concat(" with ", *batch.exit_code);
  if (tally.has_ended()) return concat(text, "; ", roughly(time_since(batch.last_event)), " ago");
  if (const auto left = tally.time_left()) return concat(text, "; should end in ", roughly(*left));
  const auto next = std::ranges::find_if(
      device.waiters, [&](const WaiterStatus& one) { return batch.has(one.text.id); });
  if (next == device.waiters.end() || tally.count(JobState::kRunning) > 0) return text;
  return concat(text, "; the next", next->eta ? " starts in " + roughly(*next->eta) : "", ": ",
                next->reason);
}

}  // namespace

// A single job with a ticket has its row among the tickets.
std::string job_lines(const DeviceStatus& device, const Layout& layout) {
  constexpr std::ptrdiff_t kMostEnded = 10;  // of each kind, so that successes hide no failure
  const auto is_over = [](const BatchStatus& one) {
    return one.tally.has_ended() && one.lost.empty();
  };
  const auto has_failed = [](const BatchStatus& one) {
    return one.tally.count(JobState::kFailed) + one.tally.count(JobState::kSkipped) > 0;
  };
  std::ptrdiff_t later_failures = 0;
  std::ptrdiff_t later_others = 0;
  for (const BatchStatus& batch : device.batches)
    if (is_over(batch)) ++(has_failed(batch) ? later_failures : later_others);
  std::size_t hidden = 0;
  std::vector<Words> rows{{"YOUR JOBS", "ID", "STATE"}};
  for (const BatchStatus& batch : device.batches) {
    if (is_over(batch) && --(has_failed(batch) ? later_failures : later_others) >= kMostEnded) {
      ++hidden;
      continue;
    }
    if (batch.head.is_sweep || batch.tally.has_ended() || batch.tally.count(JobState::kPending) > 0)
      rows.push_back({fit(printable(shorten(batch.head.label, 160)), 40), batch.id,
                      progress_of(batch, device)});
  }
  return layout.table(std::move(rows), "  ") +
         (hidden > 0 ? concat("  and ", hidden, " earlier jobs in `hold status --json`\n") : "");
}

}  // namespace hold
