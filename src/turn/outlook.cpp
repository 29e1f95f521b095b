#include "turn/outlook.hpp"

#include "base/escape.hpp"
#include "base/limits.hpp"
#include "history/experience.hpp"
#include "queue/forecast.hpp"

namespace hold {

std::vector<std::optional<Duration>> estimate_starts(const os::Dir& queue, std::size_t members,
                                                     const std::vector<Holder>& holders,
                                                     const std::vector<TicketText>& waiting) {
  if (waiting.empty()) return {};
  std::vector<Experience::Job> jobs;
  std::vector<std::size_t> counts;
  for (const Holder& holder : holders) {
    if (holder.is_keeper && holder.id) continue;  // it yields
    jobs.push_back(
        {holder.label, one_line(holder.command.value_or("")), holder.limit, holder.used()});
    counts.push_back(holder.share.is_whole() ? 0 : holder.share.members.size());
  }
  const std::size_t running = jobs.size();
  for (const TicketText& ticket : waiting) {
    jobs.push_back({ticket.label, ticket.command, ticket.limit()});
    counts.push_back(ticket.count);
  }
  const Experience experience(queue, jobs);
  Forecast forecast(members);
  std::vector<std::optional<Duration>> starts;
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    const auto start = forecast.add(counts[index], experience.time_left(jobs[index]));
    if (index >= running) starts.push_back(start);
  }
  return starts;
}

std::optional<Duration> estimate_wait(const Turn& turn, const Words& ahead) {
  constexpr std::size_t kSample = 24;
  const Station& station = *turn.station;
  const std::vector<Holder> holders = station.holders();
  const std::size_t step = ahead.size() / kSample + 1;
  std::vector<TicketText> waiting;
  for (std::size_t at = 0; at < ahead.size(); at += step) {
    const TicketText text =
        TicketText::parse(station.queue.dir().read(ahead[at], limits::kStateFile).value_or(""));
    const auto is_its = [&](const Holder& holder) { return holder.pid == text.pid; };
    const std::size_t stands_for = std::min(step, ahead.size() - at);
    if (std::ranges::any_of(holders, is_its) || !text.pid) {
      at -= step - 1;
    } else {
      waiting.insert(waiting.end(), stands_for, text);
    }
  }
  waiting.push_back({.count = turn.request.takes_members() ? turn.request.hardware.count : 0});
  const auto wait =
      estimate_starts(station.queue.dir(), turn.request.settings.members.size(), holders, waiting)
          .back();
  // Then it is something else that we wait for.
  return wait == 0s ? std::nullopt : wait;
}

}  // namespace hold
