#include "observe/eta.hpp"

#include "base/escape.hpp"
#include "history/runtimes.hpp"
#include "schedule/forecast.hpp"

namespace hold {

std::vector<std::size_t> indices_of(const Words& chosen, const Words& members) {
  std::vector<std::size_t> indices;
  for (const std::string& id : chosen) {
    const auto found = std::ranges::find(members, id);
    if (found == members.end()) return {};
    indices.push_back(static_cast<std::size_t>(found - members.begin()));
  }
  return indices;
}

std::vector<std::optional<Duration>> estimate_starts(const os::Dir& queue, const Words& members,
                                                     const std::vector<Holder>& holders,
                                                     const std::vector<TicketText>& waiting) {
  if (waiting.empty()) return {};
  std::vector<Runtimes::Job> jobs;
  std::vector<std::size_t> counts;
  std::vector<const Words*> choices;
  for (const Holder& holder : holders) {
    if (holder.is_keeper && holder.id) continue;  // it yields
    jobs.push_back({holder.label, one_line(holder.command.value_or("")), holder.limit,
                    holder.used(wall_now())});
    counts.push_back(holder.share.is_whole() ? 0 : holder.share.members.size());
    choices.push_back(&holder.share.members);
  }
  const std::size_t running = jobs.size();
  for (const TicketText& ticket : waiting) {
    jobs.push_back({ticket.label, ticket.command, ticket.limit()});
    counts.push_back(ticket.count);
    choices.push_back(&ticket.members);
  }
  const Runtimes runtimes(queue, jobs);
  Forecast forecast(members.size());
  std::vector<std::optional<Duration>> starts;
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    const auto start = forecast.add(counts[index], runtimes.time_left(jobs[index]),
                                    indices_of(*choices[index], members));
    if (index >= running) starts.push_back(start);
  }
  return starts;
}

std::optional<Duration> estimate_wait(const Request& request, const DeviceFiles& files,
                                      const Words& ahead) {
  constexpr std::size_t kSample = 24;
  const std::vector<Holder> holders = find_holders(files.paths, files.token_rules);
  const std::size_t step = ahead.size() / kSample + 1;
  std::vector<TicketText> waiting;
  for (std::size_t at = 0; at < ahead.size(); at += step) {
    const Entry entry = Entry::inspect(files.queue.dir(), ahead[at], false);
    const TicketText& text = entry.text;
    if (text.devices.size() > 1 && entry.state == Entry::State::kWaiting) return std::nullopt;
    const auto is_its = [&](const Holder& holder) { return entry.belongs_to(holder); };
    const std::size_t stands_for = std::min(step, ahead.size() - at);
    if (std::ranges::any_of(holders, is_its) || !text.pid ||
        entry.state != Entry::State::kWaiting) {
      at -= step - 1;
    } else {
      waiting.insert(waiting.end(), stands_for, text);
    }
  }
  const Hardware& hardware = request.hardware;
  waiting.push_back({.count = request.takes_members() ? hardware.count : 0,
                     .members = Hardware::ids_of(hardware.members)});
  const auto wait =
      estimate_starts(files.queue.dir(), Hardware::ids_of(hardware.pool), holders, waiting).back();
  // Then it is something else that we wait for.
  return wait == 0s ? std::nullopt : wait;
}

}  // namespace hold
