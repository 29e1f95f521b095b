#include "supervise/lease.hpp"

#include <csignal>

namespace hold {
namespace {

using Cause = Ending::Cause;

Ending await_end(os::Events& events, const RunRules& rules, RunObserver& observer) {
  const Instant started = now();
  for (Instant next_tick = started + 1s;;) {
    if (const auto cause = observer.watch()) return {*cause};
    const Duration limit = observer.time_limit(rules.time);
    if (now() >= after(started, limit)) {
      observer.time_is_up(limit);
      return {Cause::kTimeLimit};
    }
    const os::Event event =
        events.wait(std::min({next_tick, after(started, limit), observer.next_watch()}));
    if (event.kind == os::Event::Kind::kDismissed) return {Cause::kExited};
    if (event.kind == os::Event::Kind::kOrphaned) return {Cause::kLost};
    if (os::asks_to_end(event.signal.number))
      return {Cause::kCancelled, {.code = 128 + event.signal.number}};
    if (now() < next_tick) continue;
    next_tick = now() + 1s;
    observer.tick();
  }
}

// Only our own account's environments can be read, unless we are root. A `hold` among them is
// left to end with its command, and may be the one that releases.
std::vector<os::Process> wearing(const std::string& badge, std::vector<os::Process> known,
                                 const Words& spare) {
  for (const Pid pid : os::Process::all_pids().value_or({})) {
    const auto root = os::Process::find(pid);
    if (!root || !root->has_in_environment(badge) || root->runs_one_of(spare)) continue;
    for (const os::Process& process : root->with_descendants(spare)) {
      if (!process.is_a_wrapper() && !process.is_among(known)) known.push_back(process);
    }
  }
  std::erase_if(known, [](const os::Process& process) { return !process.still_lives(); });
  return known;
}

std::vector<os::Process> sweep(const std::string& badge, const RunRules& rules,
                               RunObserver& observer) {
  std::vector<os::Process> left = wearing(badge, {}, rules.spare);
  if (!left.empty()) observer.ending_leftovers(left);
  for (const os::Process& process : left) {
    process.signal(SIGTERM);
    process.signal(SIGCONT);
  }
  const Instant kill_at = after(now(), rules.grace);
  while (!left.empty() && now() < after(kill_at, rules.survive_wait)) {
    for (const os::Process& process : now() >= kill_at ? left : std::vector<os::Process>{})
      process.signal(SIGKILL);
    os::await_child(20ms);
    left = wearing(badge, std::move(left), rules.spare);
  }
  return left;
}

}  // namespace

RunResult supervise_lease(os::Events& events, const RunRules& rules, RunObserver& observer,
                          const std::optional<std::string>& badge) {
  RunResult result{await_end(events, rules, observer), {}};
  if (badge) result.survivors = sweep(*badge, rules, observer);
  if (!result.survivors.empty()) result.ending.cause = Cause::kSurvivors;
  return result;
}

}  // namespace hold
