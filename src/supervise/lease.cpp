#include "supervise/lease.hpp"
#include "os/helper.hpp"

#include <algorithm>
#include <csignal>

namespace hold {
namespace {

using Cause = Ending::Cause;

// The processes that a lease is to end.
class Followers {
 public:
  Followers(Pid lessee, const Words& badges, const Words& spare) : badges_(badges), spare_(spare) {
    if (!badges.empty() && lessee != Pid{1}) lessee_ = os::Process::find(lessee);
    if (lessee_) elders_ = lessee_->children();
  }

  // A subshell has the lease's variables, but /proc does not show them.
  void add_children() {
    std::erase_if(known_, [](const os::Process& process) { return !process.still_lives(); });
    if (!lessee_ || !lessee_->still_lives()) return;
    for (const os::Process& child : lessee_->children()) {
      if (!child.is_among(elders_)) add(child);
    }
  }

  // Only our own account's environments can be read, unless we are root.
  std::vector<os::Process> look() {
    for (const Pid pid :
         badges_.empty() ? std::vector<Pid>{} : os::Process::all_pids().value_or({})) {
      const auto root = os::Process::find(pid);
      const auto has = [&](const std::string& badge) { return root->has_in_environment(badge); };
      if (root && std::ranges::any_of(badges_, has)) add(*root);
    }
    std::erase_if(known_, [](const os::Process& process) {
      return !process.still_lives() ||
             std::ranges::any_of(process.with_descendants({}), &os::Process::is_hold_release);
    });
    return known_;
  }

 private:
  // A `hold` is left to end with its command.
  void add(const os::Process& root) {
    if (root.runs_one_of(spare_)) return;
    for (const os::Process& process : root.with_descendants(spare_)) {
      const bool is_ours = process.is_a_wrapper() || process.name == os::Helper::kName;
      if (!is_ours && !process.is_among(known_)) known_.push_back(process);
    }
  }

  const Words& badges_;
  const Words& spare_;
  std::optional<os::Process> lessee_;
  std::vector<os::Process> elders_;
  std::vector<os::Process> known_;
};

Ending await_end(os::Events& events, const RunRules& rules, RunObserver& observer,
                 Followers& followers) {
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
    followers.add_children();  // once the lessee is gone, nothing shows whose they were
  }
}

std::vector<os::Process> sweep(Followers& followers, const RunRules& rules, RunObserver& observer) {
  followers.add_children();
  std::vector<os::Process> left = followers.look();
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
    left = followers.look();
  }
  return left;
}

}  // namespace

RunResult supervise_lease(os::Events& events, const RunRules& rules, RunObserver& observer,
                          Pid lessee, const Words& badges, const std::function<bool()>& grant) {
  // Before the grant, or a new child could pass for an elder.
  Followers followers(lessee, badges, rules.spare);
  if (!grant()) return {{Cause::kCancelled}, {}};
  RunResult result{await_end(events, rules, observer, followers), {}};
  observer.grace_begins();
  result.survivors = sweep(followers, rules, observer);
  if (!result.survivors.empty()) result.ending.cause = Cause::kSurvivors;
  return result;
}

}  // namespace hold
