#include "report/status.hpp"

#include <cerrno>
#include <map>

#include "base/escape.hpp"
#include "os/system.hpp"
#include "queue/queue.hpp"
#include "turn/cleanup.hpp"
#include "turn/elsewhere.hpp"

namespace hold {
namespace {

using State = DeviceStatus::State;

std::string why_waiting(const Entry& entry, const DeviceStatus& status) {
  if (entry.state == Entry::State::kStopped) return "stopped; others pass it";
  if (entry.state == Entry::State::kGated) return entry.text.gate;
  if (!status.waiters.empty()) return concat(status.waiters.size(), " ahead");
  if (status.state == State::kKept)
    return status.keeper ? "the keeper is " + status.keeper->text.state
                         : "the keeper has the device";
  if (status.state == State::kHeld) return "next when the holder is done";
  return status.reason.value_or(entry.locked ? "starting"
                                             : "a script, at its next look or its own gate");
}

WallTime arrival_of(const Entry& entry) {
  return parse_epoch(leading_digits(entry.name), 1ns).value_or(entry.info->modified);
}

Result<> add_waiters(DeviceStatus& status) {
  const auto dir = os::Dir::open(status.paths.queue);
  if (dir.failed_with(ENOENT)) return {};
  if (!dir) return dir.error();
  const bool judge_pids = Queue::can_judge_pids(status.paths);
  std::map<Uid, std::string> names;
  for (const std::string& name : TRY(Queue::names_in(*dir))) {
    const Entry entry = Entry::inspect(*dir, name, judge_pids);
    if (!entry.is_live() || entry.state == Entry::State::kHolding) continue;
    auto& holder = status.holder;
    if (holder && (entry.locked ? holder->id == entry.text.id
                                : holder->pid && holder->pid == entry.text.pid)) {
      if (!holder->command) holder->command = entry.text.command;
      continue;
    }
    std::string& user = names[entry.info->owner];
    if (user.empty()) user = os::account_name(entry.info->owner);
    status.waiters.push_back(
        {.id = entry.text.id.empty() ? std::nullopt : std::optional(entry.text.id),
         .label = entry.text.label.empty() ? name : entry.text.label,
         .pid = entry.text.pid,
         .user = user,
         .command = entry.text.command,
         .since = arrival_of(entry),
         .reason = why_waiting(entry, status)});
  }
  return {};
}

std::optional<std::string> closed_gate(const Paths& paths, const Settings& settings) {
  const Hardware hardware = Hardware::of(paths.device, settings).value_or({});
  const Gates gates(paths.device, settings, hardware, std::nullopt);
  const auto queue = os::Dir::open(paths.queue);
  const GateReading reading = gates.read(queue ? &*queue : nullptr);
  return reading.closed ? std::optional(reading.closed->reason) : std::nullopt;
}

void add_lost_holds(DeviceStatus& status) {
  for (const HeldRecord& record : HeldRecord::all_in(status.paths.lock_directories())) {
    if (record.has_owner()) continue;
    const HeldText& hold = record.text;
    const bool still_runs = hold.spare.empty() && record.has_payload();
    status.reason = concat("the hold ", quoted_label(hold.who.label), " was lost",
                           still_runs ? " and its processes still run" : "",
                           "; its account's next hold or `hold resume` clears up after it");
    if (still_runs) status.state = State::kBlocked;
  }
}

}  // namespace

Result<DeviceStatus> DeviceStatus::look(const Paths& paths, const Settings& settings) {
  DeviceStatus status{.paths = paths};
  if (auto all = Holder::find_all(paths, FoundToken::Rules::of(paths, settings)); !all.empty())
    status.holder = all[0];
  if (auto keepers = Announcement::find(paths); !keepers.empty()) status.keeper = keepers.front();
  if (auto other = status.holder ? std::nullopt : find_holder_elsewhere(paths, settings)) {
    status.holder = other->holder;
    status.reason = "through " + other->through;
  }
  if (status.holder) {
    status.state = status.holder->is_keeper ? State::kKept : State::kHeld;
    if (status.holder->is_stopped) status.reason = "the holder is stopped";
  } else {
    add_lost_holds(status);
    if (!status.reason) status.reason = closed_gate(paths, settings);
  }
  if (auto blocked = why_blocked(paths)) {  // also during a try at the clean-up
    status.state = State::kBlocked;
    status.reason = blocked;
  }
  TRY(add_waiters(status));
  return status;
}

}  // namespace hold
