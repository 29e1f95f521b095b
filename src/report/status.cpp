#include "report/status.hpp"

#include "base/escape.hpp"
#include "claim/survivors.hpp"
#include "device/gates.hpp"
#include "device/hardware.hpp"
#include "os/log.hpp"
#include "os/mounts.hpp"
#include "os/system.hpp"
#include "queue/entry.hpp"
#include "queue/queue.hpp"
#include "settings/settings.hpp"
#include "turn/cleanup.hpp"
#include "turn/elsewhere.hpp"
#include "turn/explanation.hpp"
#include "turn/outlook.hpp"
#include "turn/outsiders.hpp"

namespace hold {
namespace {

using State = DeviceStatus::State;

// Further back, whether one is stopped changes nothing yet, and asking would be most of our time.
constexpr std::size_t kCloselyWatched = 100;

std::string why_first_waits(const Entry& entry, const DeviceStatus& status) {
  const TicketText& ticket = entry.text;
  if (status.pause) return status.pause->describe();
  const bool is_pool = ticket.count > 0;
  if (is_pool && status.free_members() < ticket.count && status.state != State::kKept)
    return concat("needs ", ticket.count, " of its members; ", status.free_members(), " free");
  const bool has_room = is_pool ? status.free_members() >= ticket.count : status.holders.empty();
  if (!has_room && status.state == State::kHeld) return "next when the holder is done";
  if (ticket.devices.size() > 1 && entry.is_patient())
    return concat("needs ", join(ticket.devices, " and "), " together");
  if (!has_room && status.state == State::kKept)
    return status.keeper ? "the keeper is " + status.keeper->text.state
                         : "the keeper has the device";
  if (status.reason) return *status.reason;
  if (is_pool && entry.is_patient()) return "needs member " + join(ticket.members, ",");
  return entry.locked ? "starting" : "a script, at its next look or its own gate";
}

std::string why_waiting(const Entry& entry, const DeviceStatus& status) {
  if (entry.state == Entry::State::kStopped) return "stopped; others pass it";
  if (entry.state == Entry::State::kGated) return entry.text.gate;
  const bool is_first = std::ranges::all_of(status.waiters, &Waiter::is_passed);
  return is_first ? why_first_waits(entry, status) : concat(status.waiters.size(), " ahead");
}

// Nobody can say when a pause, a block or a gate will end.
void add_estimates(DeviceStatus& status, const os::Dir& queue) {
  if (status.state == State::kPaused || status.state == State::kBlocked ||
      (status.holders.empty() && status.reason))
    return;
  std::vector<TicketText> tickets;
  for (const Waiter& waiter : status.waiters) {
    if (!waiter.is_passed) tickets.push_back(waiter.ticket);
  }
  Words members;
  for (const auto& member : status.members) members.push_back(member.id);
  const auto starts = estimate_starts(queue, members, status.holders, tickets);
  auto start = starts.begin();
  for (Waiter& waiter : status.waiters) {
    if (!waiter.is_passed) waiter.eta = *start++;
  }
}

// One that needs several devices starts when the last of them comes round, and delays those behind.
void agree_on_estimates(Statuses& statuses) {
  std::map<std::string, std::vector<Duration>> starts;
  for (const DeviceStatus& status : statuses) {
    for (const Waiter& waiter : status.waiters) {
      if (waiter.ticket.devices.size() > 1)
        starts[waiter.ticket.id].push_back(waiter.eta.value_or(kForever));
    }
  }
  for (DeviceStatus& status : statuses) {
    std::optional<Duration> delay = 0s;
    for (Waiter& waiter : status.waiters) {
      if (const auto all = starts.find(waiter.ticket.id);
          all != starts.end() && waiter.eta && delay) {
        const Duration latest = std::ranges::max(all->second);
        const bool is_known =
            latest != kForever && all->second.size() == waiter.ticket.devices.size();
        delay = is_known ? std::optional(std::max(*delay, latest - *waiter.eta)) : std::nullopt;
      }
      waiter.eta = waiter.eta && delay && *delay < kForever - *waiter.eta
                       ? std::optional(*waiter.eta + *delay)
                       : std::nullopt;
    }
  }
}

Result<> add_waiters(DeviceStatus& status) {
  const auto dir = os::Dir::open(status.paths.queue);
  if (dir.failed_with(ENOENT)) return {};
  if (!dir) return dir.error();
  const bool judge_pids = Queue::can_judge_pids(status.paths);
  for (const std::string& name : TRY(Queue::names_in(*dir))) {
    Entry entry = Entry::inspect(
        *dir, name, judge_pids,
        status.waiters.size() < kCloselyWatched ? Entry::Depth::kFull : Entry::Depth::kGlance);
    if (!entry.is_live() || entry.state == Entry::State::kHolding) continue;
    const auto holder = std::ranges::find_if(status.holders, [&](const Holder& one) {
      return entry.locked ? one.id == entry.text.id : one.pid && one.pid == entry.text.pid;
    });
    if (holder != status.holders.end()) {
      if (!holder->command) holder->command = entry.text.command;
      continue;
    }
    const auto stamp = parse_epoch(leading_digits(name), 1ns);
    const WallTime since =
        stamp && *stamp <= wall_now() + 24h ? *stamp + entry.text.head_start : entry.info->modified;
    std::string reason = why_waiting(entry, status);
    if (entry.text.label.empty()) entry.text.label = name;
    status.waiters.push_back({std::move(entry.text), os::account_name(entry.info->owner), since,
                              std::move(reason), entry.state != Entry::State::kWaiting});
  }
  add_estimates(status, *dir);
  return {};
}

// What a lost hold means for whoever comes next.
DeviceStatus::MemberStatus after(const HeldRecord& record) {
  const HeldText& hold = record.text;
  if (hold.needs_cleanup()) return {"", State::kBlocked, why_blocked(hold)};
  if (hold.who.id.empty() || (hold.is_from_another_boot() && !record.has_payload())) {
    return {"", State::kFree,
            concat("the box restarted during ",
                   hold.who.id.empty() ? "a hold, or its record is damaged"
                                       : "the hold " + quoted_label(hold.who.label),
                   "; the next hold clears up after it")};
  }
  std::vector<os::Process> survivors;
  if (hold.pid_namespace == os::pid_namespace()) survivors = living(hold.survivors);
  const std::string whose = "the hold " + quoted_label(hold.who.label);
  if (!survivors.empty())
    return {"", State::kBlocked,
            concat(whose, " left ", os::describe(survivors), ", which could not be ended")};
  const bool still_runs = hold.spare.empty() && record.has_payload();
  return {"", still_runs ? State::kBlocked : State::kFree,
          concat(whose, " was lost", still_runs ? " and its processes still run" : "",
                 "; its account's next hold or `hold resume` clears up after it")};
}

// A block counts also during a try at its clean-up.
DeviceStatus::MemberStatus state_of(const Share& share, const DeviceStatus& status,
                                    const std::vector<HeldRecord>& lost) {
  DeviceStatus::MemberStatus found{"", State::kFree, std::nullopt};
  for (const Holder& holder : status.holders) {
    if (!holder.share.overlaps(share) || found.state == State::kHeld) continue;
    found.state = holder.is_keeper ? State::kKept : State::kHeld;
    if (holder.is_stopped) found.reason = "the holder is stopped";
  }
  for (const HeldRecord& record : lost) {
    if (record.text.share.overlaps(share) && found.state != State::kBlocked &&
        (found.state == State::kFree || record.text.needs_cleanup()))
      found = after(record);
  }
  return found;
}

void add_members(DeviceStatus& status, const Hardware& hardware, const Gates& gates,
                 const std::vector<HeldRecord>& lost) {
  Words reasons;
  for (const Member& member : hardware.members) {
    auto& one = status.members.emplace_back(state_of(member.share, status, lost));
    one.id = member.share.members[0];
    // It may take seconds for each, so only when somebody is kept waiting.
    const bool is_worth_asking = one.state == State::kFree && !one.reason &&
                                 (!member.card.vendor || !member.card.vendor->needs_library() ||
                                  !Queue::is_empty(status.paths));
    if (const auto gate = is_worth_asking ? gates.read_cards({member.card}).closed : std::nullopt) {
      one.reason = gate->reason;
      one.is_gated = true;
    }
    if (one.reason) reasons.push_back(concat("member ", one.id, ": ", *one.reason));
  }
  const auto any = [&](State state) {
    return std::ranges::count(status.members, state, &DeviceStatus::MemberStatus::state) > 0;
  };
  status.state = any(State::kHeld)
                     ? State::kHeld
                     : (any(State::kKept) ? State::kKept
                                          : (any(State::kFree) ? State::kFree : State::kBlocked));
  if (!reasons.empty()) status.reason = join(reasons, "; ");
}

void add_state(DeviceStatus& status, const Settings& settings, const Hardware& hardware) {
  const Gates gates(status.paths.device, settings, hardware, std::nullopt);
  const std::vector<HeldRecord> lost = HeldRecord::lost_in(status.paths);
  if (hardware.is_pool()) {
    add_members(status, hardware, gates, lost);
  } else {
    auto whole = state_of({}, status, lost);
    status.state = whole.state;
    if (whole.reason) status.reason = whole.reason;
  }
  if (status.state == State::kFree && !status.reason) {
    const auto queue = os::Dir::open(status.paths.queue);
    if (const auto gate = gates.read(queue ? &*queue : nullptr).closed)
      status.reason = gate->reason;
    if (os::has_no_space(status.paths.queue)) status.reason = full_disk(status.paths);
  }
  if (status.outsiders && !status.outsiders->empty() && settings.wait_for_outsiders &&
      !status.reason)
    status.reason = "in use without a ticket by " + describe(status.outsiders->front());
  if (status.pause) {
    status.reason =
        status.pause->describe() +
        (status.state == State::kBlocked ? "; and blocked: " + status.reason.value_or("") : "");
    status.state = State::kPaused;
  }
}

}  // namespace

Result<DeviceStatus> DeviceStatus::look(const std::string& device, const Config& config) {
  DeviceStatus status{.paths = TRY(resolve_paths({device}))};
  const Paths& paths = status.paths;
  const Settings settings =
      TRY(resolve_settings({paths.device, device}, config)).for_the_whole_device();
  auto found = Hardware::of(paths.device, settings, 2s);
  if (!found) status.reason = found.error().message;
  const Hardware hardware = std::move(found).value_or({});
  status.outsiders = find_outsiders(paths, settings, hardware.cards);
  status.holders = Holder::find_all(paths, FoundToken::Rules::of(paths, settings));
  status.pause = Pause::find(paths);
  if (auto keepers = Announcement::find(paths); !keepers.empty()) status.keeper = keepers.front();
  if (auto other = status.holders.empty() ? find_holder_elsewhere(paths, settings).value_or({})
                                          : std::nullopt) {
    status.holders = {other->holder};
    status.reason = "through " + other->through;
  }
  // A driver that does not answer would keep us for as long again at each gate.
  Settings quick = settings;
  if (!status.outsiders) quick.start_below.reset();
  add_state(status, quick, hardware);
  TRY(add_waiters(status));
  if (status.state == State::kFree && !status.reason && !status.waiters.empty()) {
    const Waiter& head = status.waiters[0];
    if (head.reason != "starting")
      status.reason =
          concat("the first in line, ", quoted_label(head.ticket.label), ": ", head.reason);
  }
  return status;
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
  return statuses;
}

}  // namespace hold
