#include "turn/entrance.hpp"

#include "base/escape.hpp"
#include "claim/pause.hpp"
#include "turn/outsiders.hpp"
#include "turn/refusal.hpp"

namespace hold {
namespace {

constexpr Duration kTimeToYield = 2min;  // a keeper's drain and grace, and then some
constexpr Duration kTimeToChangeHands = 1s;

bool will_yield(const Holder& holder, const Station& station) {
  return holder.is_keeper && holder.id && keeper_will_yield(station.paths);
}

std::optional<Obstacle> who_has(const Member& member, const std::vector<Holder>& holders,
                                const std::vector<Salvage::Wreck>& wrecks, const Station& station) {
  for (const Salvage::Wreck& wreck : wrecks) {
    if (!wreck.share.overlaps(member.share)) continue;
    Obstacle obstacle = wreck.obstacle;
    if (!obstacle.reason.text.starts_with("blocked")) obstacle.reason.text.insert(0, "blocked: ");
    obstacle.lets_others_pass = obstacle.overtime == 0s && !obstacle.is_fleeting;
    return obstacle;
  }
  for (const Holder& holder : holders) {
    if (!holder.id || !holder.share.overlaps(member.share))
      continue;  // a script is waited for by its token
    const bool yields = will_yield(holder, station);
    return Obstacle{.reason = held_by(holder, station),
                    .needs_keeper = yields,
                    .overtime = yields ? kTimeToYield : 0s};
  }
  return std::nullopt;
}

}  // namespace

Result<std::optional<Obstacle>> Entrance::try_to_enter(bool is_eager) {
  grant_ = {};
  const auto hardware = current_.get();
  hardware_ = hardware ? *hardware : &turn_.request.hardware;
  if (!hardware) {
    return {Obstacle{
        .reason = {.key = "config", .text = hardware.error().message, .needs_a_person = true},
        .recheck = kGatePoll,
        .lets_others_pass = true}};
  }
  auto obstacle = TRY(turn_.request.takes_members() ? lock_members() : lock_whole(is_eager));
  if (obstacle && obstacle->ends_wait) return obstacle;
  if (auto paused = pause()) return paused;
  // The keeper need not yield while a timer would keep us back all the same.
  if (obstacle && obstacle->needs_keeper && turn_.is_patient()) {
    if (auto timer = gate_of({turn_.gates.read_timers(station_.queue.dir()), {}, {}})) return timer;
  }
  if (!obstacle) {
    recovery_.lost_holds().set_share(grant_.share);
    obstacle = TRY(recovery_.clear_the_way());
  }
  if (obstacle && !turn_.request.takes_members() &&
      lacks_sound_members(turn_.request, station_.paths))
    obstacle->lets_others_pass = true;
  if (obstacle) return obstacle;
  if (auto gate = own_gate()) return gate;
  return turn_.request.takes_members() ? std::nullopt : outsiders_on(grant_.cards);
}

std::optional<Obstacle> Entrance::pause() const {
  const auto pause = Pause::find(station_.lock);
  if (!pause) return std::nullopt;
  return Obstacle{.reason = {.key = "paused " + pause->reason,
                             .text = concat(pause->describe(), "; `hold resume ",
                                            station_.paths.device, "` lifts that"),
                             .needs_a_person = true,
                             .is_pause = true},
                  .ends_with_record = true};
}

Result<std::optional<Obstacle>> Entrance::lock_whole(bool is_eager) {
  const auto* busy = TRY(station_.lock.try_acquire());
  if (busy != nullptr && is_eager)
    return {Obstacle{.reason = held_by(std::nullopt, station_), .lock = busy, .is_fleeting = true}};
  if (busy != nullptr) return {lock_holder(*busy)};
  const Hardware& hardware = *hardware_;
  grant_.cards = hardware.cards;
  grant_.share.members = Hardware::ids_of(hardware.members);
  return {std::nullopt};
}

Obstacle Entrance::lock_holder(const DeviceLock::Site& site) const {
  const std::optional<Holder> holder = station_.holder();
  Obstacle obstacle{.reason = held_by(holder, station_), .lock = &site};
  if (!holder) {
    obstacle.reason.text = concat("something has locked ", site.lock.path(), " and left no record");
    obstacle.overtime = kTimeToChangeHands;
    obstacle.is_fleeting = true;
    obstacle.needs_keeper = true;
  } else if (will_yield(*holder, station_)) {
    obstacle.reason.text += ", which is yielding";
    obstacle.overtime = kTimeToYield;
    obstacle.needs_keeper = true;
  }
  return obstacle;
}

Result<std::optional<Obstacle>> Entrance::lock_members() {
  if (auto paused = pause()) return paused;  // no clean-up runs meanwhile
  for (const auto cleanup : {Salvage::Cleanup::kPutOff, Salvage::Cleanup::kRun}) {
    const std::vector<Salvage::Wreck> wrecks = TRY(salvage_.clear(cleanup));
    if (!wrecks.empty() && wrecks[0].obstacle.ends_wait) return {wrecks[0].obstacle};
    auto shortage = TRY(choose_members(wrecks));
    if (!shortage || wrecks.empty() || cleanup == Salvage::Cleanup::kRun) return shortage;
    station_.lock.release();
  }
  return {std::nullopt};
}

Result<std::optional<Obstacle>> Entrance::choose_members(
    const std::vector<Salvage::Wreck>& wrecks) {
  const Hardware& hardware = *hardware_;
  const std::vector<Holder> holders = station_.holders();
  grant_ = {};
  Shortage shortage;
  for (const Member& member : hardware.members) {
    std::optional<Obstacle> why = who_has(member, holders, wrecks, station_);
    if (!why && TRY(station_.lock.try_acquire(member.share)) != nullptr) {
      unexplained_pause_ = std::clamp<Duration>(2 * unexplained_pause_, 200us, 250ms);
      why = {.reason = {"locked", "changing hands"},
             .recheck = unexplained_pause_,
             .needs_keeper = true,
             .overtime = kTimeToChangeHands,
             .is_fleeting = true};
    }
    if (!why) why = gate_of(turn_.gates.read_cards({member.card}));
    if (!why) why = outsiders_on({member.card});
    if (why) {
      station_.lock.release(member.share);
      shortage.add(member, *why);
      continue;
    }
    grant_.share.add(member.share);
    grant_.cards.push_back(member.card);
    if (grant_.cards.size() == hardware.count) return {std::nullopt};
  }
  return {shortage.conclude(grant_.cards.size(), hardware.count)};
}

std::optional<Obstacle> Entrance::own_gate() {
  const Request& request = turn_.request;
  if (request.hardware.is_pool() && !request.takes_members()) {
    if (auto gate = gate_of(turn_.gates.read_cards(request.hardware.cards))) return gate;
  }
  return gate_of(turn_.gates.read(&station_.queue.dir()));
}

std::optional<Obstacle> Entrance::gate_of(const GateReading& reading) {
  if (reading.temperature) grant_.temperature = reading.temperature;
  for (const std::string& complaint : reading.complaints) turn_.narrator.complain(complaint);
  if (!reading.closed) return std::nullopt;
  const ClosedGate& gate = *reading.closed;
  Obstacle obstacle{.reason = {std::string(gate.name), gate.reason},
                    .recheck = gate.recheck,
                    .is_own_gate = true,
                    .needs_keeper = gate.may_be_keepers};
  // In a text file a fault never grows old.
  const Request& request = turn_.request;
  if (gate.refusal && request.program != Program::kKeeper &&
      (request.is_script() || request.settings.kernel_log_file))
    obstacle.ends_wait = {.cause = Ending::Cause::kRecentFault, .reason = *gate.refusal};
  return obstacle;
}

std::optional<Obstacle> Entrance::outsiders_on(const Cards& cards) {
  const Settings& settings = turn_.request.settings;
  if (!settings.wait_for_outsiders) return std::nullopt;
  const auto outsiders = find_outsiders(station_.paths, settings, cards);
  if (!outsiders)
    return Obstacle{
        .reason = {"outsiders?", "perhaps in use without a ticket: its driver does not answer"},
        .recheck = 5s,
        .lets_others_pass = turn_.request.takes_members()};
  if (outsiders->empty()) return std::nullopt;
  const CardUser& first = outsiders->front();
  return Obstacle{.reason = {concat("outsider ", first.pid),
                             concat("in use without a ticket by ", describe(first),
                                    "; end it, or list it in ignore_outsiders")},
                  .ends_with = first.process ? std::optional(first.pid) : std::nullopt,
                  .lets_others_pass = turn_.request.takes_members()};
}

}  // namespace hold
