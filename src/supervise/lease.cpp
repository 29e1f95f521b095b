#include "supervise/lease.hpp"

#include <algorithm>
#include <csignal>

#include "os/helper.hpp"
#include "os/system.hpp"
#include "supervise/time_limit.hpp"

namespace hold {
namespace {

using Cause = Ending::Cause;

// A `hold` ends with its command, and has its own clean-up to run.
bool is_ours(const os::Process& process) {
  return process.is_a_wrapper() || process.name == os::Helper::kName;
}

// The processes that a lease is to end.
class Followers {
 public:
  Followers(const Lessee& lessee, const Words& spare) : badges_(lessee.badges), spare_(spare) {
    if (badges_.empty()) return;
    shells_ = known_ = lessee.subshells;
    if (const auto shell = lessee.pid != Pid{1} ? os::Process::find(lessee.pid) : std::nullopt)
      shells_.push_back(*shell);
    for (const os::Process& shell : shells_)
      std::ranges::move(shell.children(), std::back_inserter(elders_));
  }

  // A subshell has the lease's variables, but /proc does not show them.
  void add_children() {
    refresh();
    for (const os::Process& shell : shells_) {
      for (const os::Process& child : shell.children()) {
        if (!child.is_among(elders_)) add(child);
      }
    }
  }

  // Only our own account's environments can be read, unless we are root.
  Processes look() {
    for (const Pid pid :
         badges_.empty() ? std::vector<Pid>{} : os::Process::all_pids().value_or({})) {
      const auto root =
          os::has_any_in_environment(pid, badges_) ? os::Process::find(pid) : std::nullopt;
      if (root && os::has_any_in_environment(pid, badges_)) add(*root);  // it is still that process
    }
    refresh();
    std::erase_if(known_, [](const os::Process& process) {
      return std::ranges::any_of(process.with_descendants({}), [](const os::Process& one) {
        return one.runs_subcommand("release");
      });
    });
    spare_the_shells_logs();
    return known_;
  }

 private:
  // A shell that goes on would die of its next word without the `tee` that it writes to.
  void spare_the_shells_logs() {
    Processes staying = shells_;
    std::erase_if(staying, [&](const os::Process& shell) {
      return !shell.still_lives() || shell.is_among(known_);
    });
    const Words outputs = outputs_of(staying);
    for (const os::Process& process : Processes(known_)) {
      if (!is_among(os::stream_of(process.pid, 0).value_or(""), outputs)) continue;
      const Processes log = process.with_descendants({});
      std::erase_if(known_, [&](const os::Process& one) { return one.is_among(log); });
    }
  }

  void add(const os::Process& root) {
    if (root.runs_one_of(spare_) || root.is_a_follow_up()) return;
    for (const os::Process& process : root.with_descendants(spare_)) {
      // Each lease ends by its own rules, while its shell goes on.
      const bool is_exempt = process.name == os::Helper::kName ||
                             process.runs_subcommand("acquire") ||
                             process.runs_subcommand("cancel");
      if (!is_exempt && !process.is_among(known_)) known_.push_back(process);
    }
  }

  // Parents change.
  void refresh() {
    for (const os::Process& earlier : std::exchange(known_, {})) {
      const auto current = os::Process::find(earlier.pid);
      if (current && current->is(earlier) && !current->is_dead()) known_.push_back(*current);
    }
  }

  const Words& badges_;
  const Words& spare_;
  Processes shells_;
  Processes elders_;
  Processes known_;
};

// Where the kernel does not tell how the lessee ended, its group and its subshells may.
bool was_cancelled(const os::Event& end, const Lessee& lessee) {
  return lessee.witness->has_seen(SIGTERM) ||
         end.was_killed.value_or(std::ranges::any_of(lessee.subshells, &os::Process::still_lives));
}

Ending await_end(os::Events& events, const RunRules& rules, RunObserver& observer,
                 const Lessee& lessee, Followers& followers) {
  TimeLimit limit(rules.time, observer);
  for (Instant next_tick = now() + 1s;;) {
    if (const auto cause = observer.watch()) return {*cause};
    if (limit.is_up()) return {Cause::kTimeLimit};
    const os::Event event =
        events.wait(std::min({next_tick, limit.next_look(), observer.next_watch()}));
    if (event.kind == os::Event::Kind::kDismissed) {
      return was_cancelled(event, lessee) ? Ending{Cause::kCancelled, {.code = 128 + SIGTERM}}
                                          : Ending{Cause::kExited};
    }
    if (event.kind == os::Event::Kind::kOrphaned) return {Cause::kLost};
    if (os::asks_to_end(event.signal.number))
      return {Cause::kCancelled, {.code = 128 + event.signal.number}};
    if (now() < next_tick) continue;
    next_tick = now() + 1s;
    observer.tick();
    followers.add_children();  // once the lessee is gone, nothing shows whose they were
  }
}

Processes sweep(Followers& followers, const Lessee& lessee, const RunRules& rules,
                RunObserver& observer) {
  const auto without_ours = [](Processes processes) {
    std::erase_if(processes, is_ours);
    return processes;
  };
  followers.add_children();
  const Processes all = followers.look();
  if (all.empty()) return {};
  if (const Processes named = without_ours(all); !named.empty()) observer.ending_leftovers(named);

  Termination termination(rules.grace, rules.settle);
  termination.set_input(lessee.input);
  const bool group_has_heard = lessee.witness->has_seen(SIGTERM);
  for (const os::Process& process : all) {
    if (group_has_heard && process.group == lessee.witness->group()) termination.has_heard(process);
  }
  const Instant kill_at = after(now(), rules.grace);
  Processes left = without_ours(termination.finish([&] { return followers.look(); }, kill_at));
  while (!left.empty() && now() < after(kill_at, rules.survive_wait)) {
    for (const os::Process& process : left) process.signal(SIGKILL);
    os::await_child(20ms);
    left = without_ours(followers.look());
  }
  return left;
}

}  // namespace

RunResult supervise_lease(os::Events& events, const RunRules& rules, RunObserver& observer,
                          const Lessee& lessee, const std::function<bool()>& grant) {
  // Before the grant, or a new child could pass for an elder.
  Followers followers(lessee, rules.spare);
  if (!grant()) return {{Cause::kCancelled}, {}};
  RunResult result{await_end(events, rules, observer, lessee, followers), {}};
  observer.grace_begins();
  result.survivors = sweep(followers, lessee, rules, observer);
  return result;
}

}  // namespace hold
