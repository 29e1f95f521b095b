#include "turn/station.hpp"

namespace hold {

Result<std::unique_ptr<Station>> Station::open(const Paths& paths, const Settings& settings,
                                               Narrator& narrator) {
  Queue queue = TRY(Queue::open(paths, [&narrator](const Entry& dead) { narrator.dropped(dead); }));
  DeviceLock lock = TRY(DeviceLock::open(paths));
  History history = TRY(History::open(queue.dir()));
  narrator.open_log(paths, queue.dir());
  return std::make_unique<Station>(Station{paths, std::move(queue), std::move(lock),
                                           std::move(history),
                                           FoundToken::Rules::of(paths, settings)});
}

bool Station::has_moved(const PathQuery& where) const {
  const auto current = resolve_paths(where);
  return current && (current->queue != paths.queue || current->token != paths.token ||
                     current->runtime != paths.runtime);
}

std::optional<FoundToken> Station::token() const {
  return FoundToken::look(lock.token_dir(), name_of(paths.token), token_rules);
}

std::optional<Holder> Station::holder() const {
  const std::vector<Holder> all = holders();
  const auto job = std::ranges::find(all, false, &Holder::is_keeper);
  if (job != all.end()) return *job;
  return all.empty() ? std::nullopt : std::optional(all[0]);
}

Result<> Station::record_lost(const Record& record) const {
  if (history.is_current_in(queue.dir())) return history.append_unless_present(record);
  return TRY(History::open(queue.dir())).append_unless_present(record);
}

}  // namespace hold
