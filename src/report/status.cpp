#include "report/status.hpp"

#include "base/escape.hpp"
#include "device/gates.hpp"
#include "device/hardware.hpp"
#include "observe/eta.hpp"
#include "observe/occupancy.hpp"
#include "observe/outsiders.hpp"
#include "os/guard_socket.hpp"
#include "os/log.hpp"
#include "os/system.hpp"
#include "queue/entry.hpp"
#include "queue/queue.hpp"
#include "settings/settings.hpp"

namespace hold {
namespace {

using State = DeviceStatus::State;

// Further back, whether one is stopped changes nothing yet, and asking would be most of our time.
constexpr std::size_t kCloselyWatched = 100;

// For all of a device's cards.
constexpr Duration kTimeToAnswer = 800ms;

// What the reasons and the estimates rest on.
struct DeviceReading {
  Members members;
  Occupancy occupancy;
  DeviceView view;
};

// A script, an older build and a hold that has just come publish no reason, so for those we decide
// by the same rule, with the gates as our own config has them.
std::string why_first_waits(const Entry& entry, const DeviceStatus& status, DeviceReading& device) {
  DeviceView& view = device.view;
  const TicketText& ticket = entry.text;
  if (status.keepers.size() == 1 && status.state == State::kKept && entry.file &&
      !entry.lets_keeper_stay() && !status.holders[0].is_in_turn)
    return "the keeper is " + status.keepers[0].text.state;
  if (!ticket.reason.empty() && !status.pause) return ticket.reason;
  if (ticket.vram > Size{}) return "starting";
  const std::size_t all = view.members.size();
  const auto placed = place_by_what_is_known({ticket.count == 0 ? all : std::min(ticket.count, all),
                                              indices_of(ticket.members, device.members)},
                                             view);
  if (const auto* blocker = std::get_if<Blocker>(&placed)) return in_brief(*blocker);
  return entry.locked ? "starting" : "a script, at its next look or its own gate";
}

std::string why_waiting(const Entry& entry, const DeviceStatus& status, DeviceReading& device,
                        QueuePlan& plan) {
  if (entry.state == Entry::State::kStopped) return "stopped; others pass it";
  if (is_a_bookings(entry.name) && entry.text.booked_for)
    return describe(NotDueYet{*entry.text.booked_for});
  if (const Duration age = entry.info->age(); entry.state == Entry::State::kGated)
    return entry.text.gate + (age > 5s ? concat(" (as of ", roughly(age), " ago)") : "");
  const bool is_first = std::ranges::all_of(status.waiters, &WaiterStatus::is_passed);
  const QueuedTicket ticket = QueuedTicket::of(entry);
  const Verdict verdict = plan.add(ticket);
  const auto blocker = status.pause ? std::nullopt : plan.blocker_for(ticket, verdict);
  if (is_first) return blocker ? in_brief(*blocker) : why_first_waits(entry, status, device);
  if (verdict.passes && !status.pause)
    return entry.text.reason.empty() ? "starting" : entry.text.reason;
  std::string reason = concat(status.waiters.size(), " ahead");
  if (blocker) reason += "; " + in_brief(*blocker);
  if (entry.text.preemptible) return reason + "; preemptible";
  const Duration delay = put_back(entry.text, entry.name);
  return delay < 1ms ? reason : concat(reason, "; put back ", roughly(delay), " by fair order");
}

// Nobody can say when a pause, a block or a gate will end.
void add_estimates(DeviceStatus& status, const os::Dir& queue, const DeviceReading& device) {
  if (status.state == State::kPaused || status.state == State::kBlocked ||
      (status.holders.empty() && status.reason))
    return;
  std::vector<const QueuedTicket*> tickets;
  for (const WaiterStatus& waiter : status.waiters) {
    if (!waiter.is_passed) tickets.push_back(&waiter);
  }
  const std::size_t depth = std::max<std::size_t>(100'000 / (tickets.size() + 1), 24);
  const auto starts =
      estimate_starts(queue, device.members, device.occupancy.holders, tickets, depth);
  auto start = starts.begin();
  for (WaiterStatus& waiter : status.waiters) {
    if (!waiter.is_passed) waiter.eta = *start++;
    // It is kept back by something that only it can see.
    if (waiter.eta == 0s && !waiter.text.reason.empty() && waiter.text.devices.size() < 2 &&
        status.state != State::kKept)
      waiter.eta.reset();
  }
}

// One that needs several devices starts when the last of them comes round, and delays those behind.
void agree_on_estimates(Statuses& statuses) {
  std::map<std::string, std::vector<Duration>> starts;
  for (const DeviceStatus& status : statuses) {
    for (const WaiterStatus& waiter : status.waiters) {
      if (waiter.text.devices.size() > 1)
        starts[waiter.text.id].push_back(waiter.eta.value_or(kForever));
    }
  }
  for (DeviceStatus& status : statuses) {
    std::optional<Duration> delay = 0s;
    for (WaiterStatus& waiter : status.waiters) {
      if (const auto all = starts.find(waiter.text.id);
          all != starts.end() && waiter.eta && delay) {
        const Duration latest = std::ranges::max(all->second);
        const bool is_known =
            latest != kForever && all->second.size() == waiter.text.devices.size();
        delay = is_known ? std::optional(std::max(*delay, latest - *waiter.eta)) : std::nullopt;
      }
      waiter.eta = waiter.eta && delay && *delay < kForever - *waiter.eta
                       ? std::optional(*waiter.eta + *delay)
                       : std::nullopt;
    }
  }
}

struct Tickets {
  std::optional<os::Dir> queue;  // none until the first hold makes it
  std::vector<Entry> entries;    // those that may be waiting, in order
};

Result<Tickets> read_tickets(const Paths& paths) {
  auto dir = os::Dir::open(paths.queue);
  if (dir.failed_with(ENOENT)) return Tickets{};
  if (!dir) return dir.error();
  const bool judge_pids = Queue::can_judge_pids(paths);
  std::vector<Entry> entries;
  for (const std::string& name : TRY(Queue::names_in(*dir))) {
    const bool is_watched = entries.size() < kCloselyWatched;
    Entry entry = Entry::inspect(*dir, name, judge_pids,
                                 is_watched ? Entry::Depth::kFull : Entry::Depth::kGlance);
    if (!is_watched) entry.file.reset();  // or we would run out of descriptors
    if (entry.is_live() && entry.state != Entry::State::kHolding)
      entries.push_back(std::move(entry));
  }
  return Tickets{dir.take(), std::move(entries)};
}

void add_waiters(DeviceStatus& status, Tickets tickets, DeviceReading device) {
  if (!tickets.queue) return;
  const os::Dir& queue = *tickets.queue;
  Words names;
  for (const Entry& entry : tickets.entries) names.push_back(entry.name);
  QueuePlan plan(status.paths, device.members, device.occupancy, read_bookings(queue, names));
  for (Entry& entry : tickets.entries) {
    const std::string& name = entry.name;
    const auto holder = std::ranges::find_if(
        status.holders, [&](const Holder& one) { return entry.belongs_to(one); });
    if (holder != status.holders.end()) {
      if (!holder->command) holder->command = entry.text.command;
      continue;
    }
    const WallTime since = entry.text.arrival(name).value_or(entry.info->modified);
    std::string reason = why_waiting(entry, status, device, plan);
    const bool is_passed =
        is_a_bookings(name) ? !entry.wants_device() : entry.state != Entry::State::kWaiting;
    if (entry.text.label.empty()) entry.text.label = name;
    status.waiters.push_back({{name, entry.info->owner, std::move(entry.text)},
                              os::account_name(entry.info->owner),
                              since,
                              std::move(reason),
                              is_passed});
  }
  add_estimates(status, queue, device);
}

std::optional<Duration> time_to_queue(const KeeperFigures& figures) {
  if (!figures.waiting_since || figures.max_away == kForever) return std::nullopt;
  if (figures.is_queued || figures.turn_ends) return 0s;
  return std::max<Duration>(*figures.waiting_since + figures.max_away - wall_now(), 0s);
}

// Before it has queued, another job may yet start and move this.
std::optional<Duration> time_to_serve(const AnnouncementText& keeper, const Members& members,
                                      const Occupancy& occupancy) {
  const KeeperFigures& figures = keeper.figures;
  const auto queues_in = time_to_queue(figures);
  if (!queues_in || !figures.last_load || figures.is_failing) return std::nullopt;
  if (figures.turn_ends && figures.period.started)
    return std::max<Duration>(*figures.period.started + *figures.last_load - wall_now(), 0s);
  PoolState pool{members.size()};
  for (const Held& held : occupancy.holders) pool.running.push_back(running_of(held, members));
  StartPlan plan(pool);
  plan.add(job_of({"", Uid{}, {.count = keeper.count, .members = keeper.members}}, members));
  const Duration free_in = plan.promise().value_or(0s);
  if (free_in == kForever) return std::nullopt;
  return std::max(free_in, *queues_in) + *figures.last_load;
}

State state_under(const std::optional<Blocker>& blocker) {
  if (!blocker || blocker->effect().is_own || blocker->as<Outsider>()) return State::kFree;
  if (blocker->as<CardLost>()) return State::kLost;
  const auto* held = blocker->as<Held>();
  if (held == nullptr) return State::kBlocked;
  if (held->holder.share.is_shared()) return State::kShared;
  return held->holder.is_keeper ? State::kKept : State::kHeld;
}

State for_the_device(State member) {
  if (member == State::kShared) return State::kHeld;
  return member == State::kLost ? State::kBlocked : member;
}

// After add_state(), which knows nothing of outsiders.
void add_cards(DeviceStatus& status, const CardReadings& readings,
               const std::optional<CardUsers>& outsiders) {
  for (const CardReading& reading : readings) {
    auto* member = status.members.empty() ? nullptr : &status.members[status.cards.size()];
    const Card& card = reading.card;
    auto& row = status.cards.emplace_back(
        DeviceStatus::CardStatus{member != nullptr ? member->id : concat(card.index.value_or(0)),
                                 member != nullptr ? member->state : status.state,
                                 reading,
                                 {},
                                 std::nullopt});
    const Share names = member_of(row.id, card).share;
    for (const Holder& holder : status.holders) {
      if (member == nullptr || holder.share.overlaps(names)) row.holders.push_back(holder);
    }
    if (outsiders && reading.has_answered) {
      std::ranges::copy_if(*outsiders, std::back_inserter(row.outsiders.emplace()),
                           [&](const CardUser& user) { return user.card == card.name(); });
    }
    if (row.state == State::kHeld && !row.holders.empty() && row.holders[0].share.is_shared())
      row.state = State::kShared;
    if (row.state == State::kFree && outsiders && is_occupied(reading, *outsiders))
      row.state = State::kOccupied;
    if (reading.lost) row.state = State::kLost;
    if (member != nullptr) member->state = row.state;
    if (member == nullptr && reading.lost && !status.reason)
      status.reason = concat("card ", row.id, ": ", describe(CardLost{*reading.lost}));
  }
}

// A lost hold that blocks nothing is still worth a word.
DeviceStatus::MemberStatus status_of(const MemberView& member, const std::vector<HeldRecord>& lost,
                                     const Paths& paths) {
  const std::optional<Blocker>& blocker = member.state.blocker;
  DeviceStatus::MemberStatus status{"", state_under(blocker), std::nullopt};
  status.is_gated = blocker && status.state == State::kFree;
  if (const auto* held = blocker ? blocker->as<Held>() : nullptr) {
    if (held->holder.is_stopped) status.reason = "the holder is stopped";
  } else if (blocker) {
    const auto* cleanup = blocker->as<CleanupFailed>();
    status.reason = cleanup != nullptr ? why_blocked(*cleanup) : describe(*blocker);
  }
  for (const HeldRecord& record : lost) {
    if (!blocker && record.text.share.overlaps(member.share))
      status.reason = describe(left_by(record, paths));
  }
  return status;
}

// A library may take seconds for each card of a pool, so it is asked only when somebody waits.
DeviceView read_device(const DeviceStatus& status, const Occupancy& occupancy, Settings settings,
                       const Hardware& hardware, const CardReadings& cards) {
  // A driver that does not answer would keep us for as long again at each gate.
  if (!std::ranges::all_of(cards, &CardReading::has_answered)) settings.start_below.reset();
  const Gates gates(status.paths, settings, hardware, std::nullopt, true);
  DeviceView view;
  for (const Candidate& member : candidates_in(hardware, hardware.is_pool())) {
    std::optional<Blocker> blocker = occupancy.blocker_of(member.share);
    if (const auto lost = member.share.is_whole() ? std::nullopt : cards[view.members.size()].lost;
        lost && !blocker)
      blocker = CardLost{*lost};
    const Vendor* vendor = member.share.is_whole() ? nullptr : member.cards[0].vendor;
    if (!blocker &&
        (vendor == nullptr || !vendor->needs_library() || !Queue::is_empty(status.paths)))
      blocker = gates.read_cards(member.cards).closed;
    view.members.push_back({member.share, {true, std::move(blocker)}});
  }
  const auto queue = os::Dir::open(status.paths.queue);
  std::optional<Blocker>& gate = view.gates.blocker = observe_full_disk(status.paths);
  if (!gate && occupancy.holders.empty()) gate = gates.read(queue ? &*queue : nullptr).closed;
  if (!gate && status.outsiders && settings.wait_for_outsiders)
    gate = outsider_to_wait_for(status.outsiders);
  view.gates.is_made = true;
  if (status.pause) view.closed = Paused{status.paths.device, *status.pause};
  return view;
}

void add_state(DeviceStatus& status, const DeviceView& view) {
  const std::vector<HeldRecord> lost = HeldRecord::lost_in(status.paths);
  Words reasons;
  status.state = State::kBlocked;
  for (const MemberView& member : view.members) {
    auto one = status_of(member, lost, status.paths);
    constexpr std::array kRank{State::kHeld, State::kKept, State::kFree, State::kBlocked};
    if (const State state = for_the_device(one.state);
        std::ranges::find(kRank, state) < std::ranges::find(kRank, status.state))
      status.state = state;
    if (!member.share.is_whole()) one.id = member.share.members[0];
    if (one.reason)
      reasons.push_back(one.id.empty() ? *one.reason
                                       : concat("member ", one.id, ": ", *one.reason));
    if (!one.id.empty()) status.members.push_back(std::move(one));
  }
  if (!reasons.empty()) status.reason = join(reasons, "; ");
  if (!status.reason && view.gates.blocker) status.reason = describe(*view.gates.blocker);
  if (status.pause) {
    status.reason =
        describe(*status.pause) +
        (status.state == State::kBlocked ? "; and blocked: " + status.reason.value_or("") : "");
    status.state = State::kPaused;
  }
}

void add_enforcement(DeviceStatus& status, const Settings& settings) {
  const bool is_wanted = settings.enforce != "off";
  if (!is_wanted && !os::has_had_guard()) return;
  const auto answer = GuardAnswer::to("status " + status.paths.device, 3s);
  if (!answer || answer->error) {
    if (is_wanted || answer.failed_with(ETIMEDOUT)) status.enforce.reset();
    if (is_wanted) status.guard_problem = answer ? *answer->error : answer.error().message;
    return;
  }
  status.enforce = answer->nodes.empty() ? "off" : answer->mode;
  status.refusals = answer->refusals_here();
  if (is_wanted && answer->mode == "off") status.guard_problem = answer->why_off;
}

}  // namespace

Result<DeviceStatus> DeviceStatus::look(const std::string& device, const Config& config) {
  DeviceStatus status{.paths = TRY(resolve_paths({device}))};
  const Paths& paths = status.paths;
  const Settings settings =
      TRY(resolve_settings({paths.device, device}, config)).for_the_whole_device();
  const Instant deadline = now() + kTimeToAnswer;
  auto found = Hardware::of(paths.device, settings, kTimeToAnswer / 2);
  if (!found) status.reason = found.error().message;
  const Hardware hardware = std::move(found).value_or({});
  const Cards cards = without_placeholder(hardware.cards, kTimeToAnswer / 2);
  CardReadings readings = read_cards(cards, ReadFor::kStatus, deadline - now());
  for (CardReading& card : readings) {
    if (!card.total_memory && settings.vram > Size{}) card.total_memory = settings.vram;
  }
  Result<Tickets> tickets = Tickets{};
  const std::optional<CardUsers> outsiders =
      outsiders_on(readings, paths, settings, [&] { tickets = read_tickets(paths); });
  if (std::ranges::all_of(readings, &CardReading::has_answered)) status.outsiders = outsiders;
  Occupancy occupancy = observe_occupancy(paths, FoundToken::Rules::of(paths, settings));
  status.pause = Pause::find(paths);
  for (const Announcement::Found& keeper : Announcement::find(paths))
    status.keepers.push_back(
        {keeper, status.pause ? std::nullopt
                              : time_to_serve(keeper.text, members_of(hardware), occupancy)});
  if (auto other = occupancy.holders.empty() ? find_foreign_holder(paths, settings).value_or({})
                                             : std::nullopt) {
    occupancy.holders = {Held{other->holder}};
    status.reason = "through " + other->through;
  }
  for (const Held& held : occupancy.holders) status.holders.push_back(held.holder);
  DeviceView view = read_device(status, occupancy, settings, hardware, readings);
  add_state(status, view);
  add_cards(status, readings, outsiders);
  add_enforcement(status, settings);
  if (!tickets) return tickets.error();
  add_waiters(status, tickets.take(),
              {members_of(hardware), std::move(occupancy), std::move(view)});
  if (status.state == State::kFree && !status.reason && !status.waiters.empty()) {
    const WaiterStatus& head = status.waiters[0];
    if (head.reason != "starting" && !head.is_a_booking())
      status.reason =
          concat("the first in line, ", quoted_label(head.text.label), ": ", head.reason);
  }
  return status;
}

std::optional<Duration> KeeperStatus::queues_in() const {
  return time_to_queue(text.figures);
}

std::optional<Duration> DeviceStatus::CardStatus::time_left() const {
  Duration longest{};
  for (const Holder& holder : holders)
    longest = std::max(longest, holder.left(wall_now()).value_or(kForever));
  return holders.empty() || longest == kForever ? std::nullopt : std::optional(longest);
}

std::size_t DeviceStatus::free_members() const {
  return static_cast<std::size_t>(std::ranges::count_if(
      members, [](const MemberStatus& one) { return one.state == State::kFree && !one.is_gated; }));
}

Result<Statuses> look_at(const Words& devices, const Config& config) {
  Statuses statuses;
  for (const std::string& device : devices) {
    auto status = DeviceStatus::look(device, config);
    if (!status && statuses.empty() && device == devices.back()) return status.error();
    if (status)
      statuses.push_back(status.take());
    else
      os::say(status.error().message);
  }
  agree_on_estimates(statuses);
  for (const BatchStatus& batch : look_at_batches(config)) {
    for (DeviceStatus& status : statuses) {
      if (is_among(status.paths.device, batch.head.devices)) status.batches.push_back(batch);
    }
  }
  return statuses;
}

}  // namespace hold
