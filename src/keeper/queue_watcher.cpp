#include "keeper/queue_watcher.hpp"

#include "base/escape.hpp"
#include "claim/extra_locks.hpp"
#include "claim/pause.hpp"
#include "observe/occupancy.hpp"
#include "os/process.hpp"

namespace hold {

QueueWatcher::QueueWatcher(const Request& request, const DeviceFiles& files)
    : request_(request),
      files_(files),
      queue_changes_(os::watch_directory(files.queue.dir())),
      last_change_(files.queue.dir().info().modified) {
  if (const auto fleet = os::Dir::open(files.paths.fleet + "/."))
    fleet_changes_ = os::watch_directory(*fleet);
}

std::optional<std::string> QueueWatcher::wanted_by() {
  if (const auto pause = Pause::find(files_.lock)) return "a pause: it was " + describe(*pause);
  saw_tickets_ = false;
  if (auto label = demand_among(std::exchange(last_demand_, {}))) return label;
  if (auto label = demand_among(files_.queue.shown_to_keeper())) return label;
  if (auto sleeper = ExtraLocks::wanted_by(request_.settings)) return sleeper;
  const auto names = files_.queue.names();
  return names ? demand_among(*names) : names.error().message;  // when unsure, stay off the device
}

std::optional<std::string> QueueWatcher::demand_among(const Words& names) {
  std::string label;
  const auto index = keeper_demand(names.size(), request_.takes_members(), [&](std::size_t at) {
    Entry entry = files_.queue.inspect(names[at]);
    entry.wants_keeper_out = !entry.lets_keeper_stay();
    saw_tickets_ = saw_tickets_ || (entry.is_live() && !is_a_bookings(entry.name));
    label = entry.text.label.empty() ? entry.name : entry.text.label;
    return entry;
  });
  if (!index) return std::nullopt;
  last_demand_ = {names[*index]};
  return quoted_label(label);
}

bool QueueWatcher::has_changed() {
  if (request_.takes_members()) return !has_room(request_, files_);
  const WallTime modified = files_.queue.dir().info().modified;
  return std::exchange(last_change_, modified) != modified;
}

Duration QueueWatcher::next_look_in() const {
  return saw_tickets_ || !queue_changes_ ? 250ms : 2s;
}

}  // namespace hold
