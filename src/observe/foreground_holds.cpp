#include "observe/foreground_holds.hpp"

#include "base/escape.hpp"
#include "base/limits.hpp"
#include "history/reader.hpp"
#include "os/system.hpp"
#include "queue/queue.hpp"
#include "request/environment.hpp"
#include "settings/devices.hpp"

namespace hold {

ForegroundHolds::ForegroundHolds(const JobStore& store, const Config& config) : store_(store) {
  for (const std::string& device : known_devices(config)) {
    const auto paths = resolve_paths({device});
    const auto queue = paths ? os::Dir::open(paths->queue) : Error{};
    if (!queue) continue;
    add_tickets(*queue);
    add_records(*queue);
  }
}

void ForegroundHolds::add(const std::string& label, Hold hold) {
  if (store_.has(hold.id)) return;
  const auto [known, is_new] = latest_.try_emplace(label, hold);
  if (hold.arrived > known->second.arrived || hold.id == known->second.id)
    known->second = std::move(hold);
}

// A hold that we run inside is not what we ask about.
void ForegroundHolds::add_tickets(const os::Dir& queue) {
  const Words environment = os::environment();
  for (const std::string& name : Queue::names_in(queue).value_or({})) {
    const Entry ticket = Entry::inspect(queue, name, false, Entry::Depth::kGlance);
    if (!ticket.locked || ticket.info->owner != os::own_uid() ||
        is_among(env_marker_of(ticket.text.id), environment))
      continue;
    add(ticket.text.label,
        {ticket.text.id, ticket.text.arrival(name).value_or(ticket.info->modified), std::nullopt});
  }
}

void ForegroundHolds::add_records(const os::Dir& queue) {
  HistoryReader reader = HistoryReader::last_bytes(queue, limits::kMiB);
  while (const auto hold = reader.next()) {
    if (hold->number("uid") == static_cast<double>(os::own_uid()))
      add(hold->text("label"),
          {hold->text("id"), hold->time("enqueued").value_or(WallTime{}), hold->text("outcome")});
  }
}

std::optional<ForegroundHolds::Hold> ForegroundHolds::later_than(const Batch& batch) const {
  const auto found = latest_.find(batch.head().label);
  if (found == latest_.end() || found->second.arrived <= batch.head().submitted)
    return std::nullopt;
  return found->second;
}

Result<Selections> select_for_result(const JobStore& store, const Words& words,
                                     const Config& config) {
  Selections jobs = TRY(store.select(words));
  std::map<std::string, const Batch*> newest;  // of each label that was named
  for (const Selection& one : jobs) {
    const Description& head = one.batch.head();
    const auto names_label = [&](const std::string& word) {
      return word == head.label || matches(word, head.label);
    };
    if (std::ranges::none_of(words, names_label)) continue;
    const Batch*& known = newest[head.label];
    if (known == nullptr || known->head().submitted < head.submitted) known = &one.batch;
  }
  if (newest.empty()) return jobs;
  const ForegroundHolds foreground(store, config);
  for (const auto& [label, batch] : newest) {
    const auto hold = foreground.later_than(*batch);
    if (!hold || hold->outcome == "ok") continue;
    return Error{concat("the latest job called ", quoted_label(label), " (", shorten(hold->id, 32),
                        ") is not detached, and ",
                        hold->outcome ? "ended as " + shorten(*hold->outcome, 32) : "has not ended",
                        "; only detached jobs can be waited for, so submit it with --detach, or "
                        "name the older job by its id, ",
                        batch->id())};
  }
  return jobs;
}

}  // namespace hold
