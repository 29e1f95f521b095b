#include "device/meter.hpp"

#include <iterator>

#include "base/limits.hpp"
#include "device/users.hpp"
#include "os/helper.hpp"
#include "os/system.hpp"

namespace hold {
namespace {

std::optional<std::string> read_fdinfo(Pid pid, const std::string& fd) {
  const std::string path = concat("/proc/", pid, "/fdinfo/", fd);
  auto text = os::read_file(hardware_path(path), 64 * limits::kKiB);
  return text ? std::optional(text.take()) : std::nullopt;
}

}  // namespace

Meter::Meter(const Cards& cards, Pid root) : root_(root) {
  Words nodes;
  for (const Card& card : identified(cards)) {
    std::ranges::copy(cards_.emplace_back(MeteredCard{card, real_nodes_of(card)}).nodes,
                      std::back_inserter(nodes));
    if (const auto node = card.vendor->uncounted_node(card))
      uncounted_nodes_.push_back(os::real_path(*node));
  }
  openings_ = os::watch_openings(nodes);
}

void Meter::Delta::note(std::optional<double> value) {
  if (value && last && *value < *last) went_back = true;
  if (!first && !last && !value) went_back = true;  // its start is unknown
  if (!first) first = value;
  last = value;
}

std::optional<double> Meter::Delta::total() const {
  return first && last && !went_back && *last >= *first ? std::optional(*last - *first)
                                                        : std::nullopt;
}

void Meter::sample() {
  const bool was_just_opened =
      openings_ && !os::read_available(openings_.get(), limits::kMiB).empty();
  was_opened_ = was_opened_ || was_just_opened;
  const Instant time = now();
  for (MeteredCard& metered : cards_) read_card(metered, time - last_sample_.value_or(time));
  read_clients();
  for (MeteredCard& metered : cards_)
    look_for_others(metered, was_just_opened || !last_sample_ || !openings_);
  if (!last_sample_) missed_ = now() - began_;
  last_sample_ = time;
}

void Meter::read_clients() {
  const auto root = os::Process::find(root_);
  own_on_cards_.clear();
  for (const os::Process& process : root ? root->with_descendants({std::string(os::Helper::kName)})
                                         : std::vector<os::Process>{}) {
    if (process.pid == root_ || process.is_dead()) continue;
    own_.insert(process.pid);
    const auto files = os::open_files_of(process.pid);
    if (!files && process.still_lives()) counters_.note_uncounted();
    for (const auto& [fd, path] : files.value_or(os::OpenFiles{})) {
      if (is_among(path, uncounted_nodes_)) counters_.note_uncounted();
      const auto metered = std::ranges::find_if(
          cards_, [&node = path](const MeteredCard& one) { return is_among(node, one.nodes); });
      if (metered == cards_.end()) continue;
      own_on_cards_.insert(process.pid);
      if (metered->card.vendor->needs_library()) continue;
      was_opened_ = true;
      const auto fdinfo = read_fdinfo(process.pid, fd);
      // The number may have been closed and used again meanwhile.
      if (fdinfo && os::open_files_of(process.pid).value_or(os::OpenFiles{})[fd] == path)
        counters_.note(metered->card.name(), *fdinfo, now());
    }
  }
  if (own_.size() > 100'000) own_.clear();
}

void Meter::read_card(MeteredCard& metered, Duration elapsed) {
  const auto busy = metered.card.vendor->busy_time(metered.card);
  metered.busy.note(busy ? std::optional(in_seconds(*busy)) : std::nullopt);
  const auto reading = metered.card.vendor->energy(metered.card);
  metered.is_bad =
      metered.is_bad || (reading && !reading->value && !metered.card.vendor->needs_library());
  if (reading) metered.source = trim(reading->source);
  if (!reading || reading->unit == EnergyReading::Unit::kJoules)
    return metered.energy.note(reading ? reading->value : std::nullopt);
  if (!reading->value) metered.energy.went_back = true;
  const double watts = reading->value.value_or(0);
  metered.energy.note(metered.energy.last.value_or(0) +
                      (metered.watts.value_or(watts) + watts) / 2 * in_seconds(elapsed));
  metered.watts = watts;
}

// ROCm opens every card, also those that its mask hides, so its clients are judged by the driver's
// list alone.
bool Meter::may_use_unlisted(Pid pid) const {
  const os::OpenFiles files = os::open_files_of(pid).value_or(os::OpenFiles{});
  const auto is_rocms = [&](const auto& file) { return is_among(file.second, uncounted_nodes_); };
  return std::ranges::none_of(files, is_rocms);
}

void Meter::look_for_others(MeteredCard& metered, bool was_just_opened) {
  if (metered.is_shared || (!metered.energy.total() && !metered.busy.total())) return;
  const auto is_other = [&](Pid pid) {
    const auto process = own_.contains(pid) ? std::nullopt : os::Process::find(pid);
    return !own_.contains(pid) && !(process && process->descends_from(root_));
  };
  if (const auto listed = metered.card.vendor->listed_clients(metered.card)) {
    // In a container the pids are the host's, and only their number can be compared.
    const auto others = static_cast<std::size_t>(std::ranges::count_if(*listed, is_other));
    if (others > 0) read_clients();
    metered.is_shared =
        os::is_in_first_pid_namespace()
            ? std::ranges::any_of(*listed,
                                  [&](Pid pid) { return is_other(pid) && os::is_alive(pid); })
            : others > 0 && listed->size() > own_on_cards_.size();
  }
  if (metered.is_shared || !was_just_opened || metered.card.vendor->needs_library()) return;
  metered.is_shared = std::ranges::any_of(find_users({metered.card}), [&](const CardUser& user) {
    return user.process && is_other(user.pid) && may_use_unlisted(user.pid);
  });
}

std::optional<Duration> Meter::device_time() const {
  if (cards_.empty()) return std::nullopt;
  const auto all = [&](auto holds) { return std::ranges::all_of(cards_, holds); };
  if (all([](const MeteredCard& metered) { return metered.busy.total() && !metered.is_shared; })) {
    double seconds = 0;
    for (const MeteredCard& metered : cards_) seconds += *metered.busy.total();
    return std::chrono::round<std::chrono::microseconds>(std::chrono::duration<double>(seconds));
  }
  if (!all([](const MeteredCard& metered) {
        return !metered.card.vendor->needs_library() && !metered.card.directory.empty();
      }))
    return std::nullopt;
  if (counters_.has_clients()) return counters_.total();
  const bool is_idle = openings_ && !was_opened_ && all([](const MeteredCard& metered) {
                         return metered.card.vendor->counts_all_work(metered.card);
                       });
  return is_idle ? counters_.total() : std::nullopt;
}

DeviceUsage Meter::usage() const {
  // NVML can take seconds to start, and what the card used meanwhile is not in the count.
  const bool began_late = missed_ > std::max<Duration>(1s, (now() - began_) / 50);
  DeviceUsage usage{.time = device_time(),
                    .joules = has_cards() ? std::optional(0.0) : std::nullopt};
  for (const MeteredCard& metered : cards_)
    usage.add({.time = 0s,
               .joules = metered.is_shared || began_late ? std::nullopt : metered.energy.total(),
               .sources = {metered.source}});
  return usage;
}

bool Meter::has_bad_sensor() const {
  return std::ranges::any_of(cards_, &MeteredCard::is_bad);
}

}  // namespace hold
