#include "keeper/lookout.hpp"

#include "base/escape.hpp"
#include "claim/pause.hpp"
#include "os/process.hpp"

namespace hold {

Lookout::Lookout(const Request& request, const Station& station, Pid keeper, int news)
    : request_(request),
      station_(station),
      keeper_(keeper),
      news_(news),
      queue_changes_(os::watch_directory(station.queue.dir())),
      last_change_(station.queue.dir().info().modified) {
  if (const auto fleet = os::Dir::open(station.paths.fleet + "/."))
    fleet_changes_ = os::watch_directory(*fleet);
}

std::optional<std::string> Lookout::wanted_by() {
  bool is_head_patient = false;
  const auto label_if_wanting = [&](const std::string& name) -> std::optional<std::string> {
    const Entry entry = station_.queue.inspect(name);
    saw_tickets_ = saw_tickets_ || entry.is_live();
    const bool has_its_members = entry.state == Entry::State::kHolding && request_.takes_members();
    if (!entry.wants_device() || has_its_members) return std::nullopt;
    if (entry.is_patient()) {
      // Others pass one that is gated, or stopped out of our sight.
      is_head_patient = entry.state == Entry::State::kWaiting && !entry.opaque;
      return std::nullopt;
    }
    witness_ = name;
    return quoted_label(entry.text.label.empty() ? name : entry.text.label);
  };
  if (const auto pause = Pause::find(station_.lock)) return "a pause: it was " + pause->describe();
  saw_tickets_ = false;
  if (!witness_.empty()) {
    if (auto label = label_if_wanting(std::exchange(witness_, {}))) return label;
  }
  const auto names = station_.queue.names();
  if (!names) return names.error().message;  // when unsure, stay off the device
  is_head_patient = false;
  for (auto name = names->begin(); name != names->end() && !is_head_patient; ++name) {
    if (auto label = label_if_wanting(*name)) return label;
  }
  return std::nullopt;
}

bool Lookout::has_changed() {
  if (request_.takes_members()) return !has_room(request_, station_);
  const WallTime modified = station_.queue.dir().info().modified;
  return std::exchange(last_change_, modified) != modified;
}

Duration Lookout::next_look_in() const {
  return saw_tickets_ || !queue_changes_ ? 250ms : 2s;
}

Result<std::optional<Ending::Cause>> Lookout::check() {
  if (wanted_by()) return {Ending::Cause::kLookAgain};
  return {std::nullopt};
}

// The guardian looks for itself only when the keeper is stopped and cannot tell it.
bool Lookout::must_yield() {
  const auto keeper = os::Process::find(keeper_);
  return keeper && keeper->is_stopped() && wanted_by();
}

}  // namespace hold
