#include "supervise/service.hpp"

#include <algorithm>
#include <csignal>
#include "os/log.hpp"
#include "supervise/termination.hpp"
#include "supervise/tree.hpp"

namespace hold {
namespace {

using Cause = Ending::Cause;

Ending attend(Tree& tree, os::Events& events, RunObserver& observer) {
  bool is_up = false;
  for (Instant next_tick = now() + 1s;;) {
    const auto interrupted = interruption(events.wait(std::min(next_tick, observer.next_watch())));
    if (interrupted && interrupted->cause == Cause::kAbandoned) return {Cause::kLost};
    if (interrupted && os::asks_to_end(interrupted->signal)) return {Cause::kCancelled};
    if (const auto cause = observer.watch()) return {*cause};
    tree.reap();
    if (const auto& status = tree.watched_status()) {
      if (status->code != 0) return {Cause::kExited, *status};
      if (!std::exchange(is_up, true)) observer.service_is_up();
    }
    if (now() < next_tick) continue;
    next_tick = now() + 1s;
    if (observer.tick()) return {Cause::kCancelled};
  }
}

// Or it could start the server just after the stop.
void end_start_command(Pid pid, Tree& tree, const RunRules& rules) {
  const auto command =
      tree.reap() && !tree.watched_status() ? os::Process::find(pid) : std::nullopt;
  if (!command) return;
  Processes family = command->with_descendants(rules.spare);
  const auto living = [&] {
    std::erase_if(family, [](const os::Process& process) { return !process.still_lives(); });
    return family;
  };
  if (!Termination(rules.grace, rules.settle).finish(living, after(now(), rules.grace)).empty())
    tree.kill(rules.survive_wait);
}

}  // namespace

RunResult supervise_service(const os::Command& start, os::Events& events, const RunRules& rules,
                            RunObserver& observer, const std::function<void()>& stop) {
  Tree tree(rules.spare);
  const Result<Pid> pid = os::spawn(start, events);
  Ending ending{Cause::kExited, {.code = os::kExitNotRunnable}};
  if (pid) {
    tree.watch(*pid);
    observer.started();
    ending = attend(tree, events, observer);
    end_start_command(*pid, tree, rules);
  } else {
    os::say(pid.error().message);
  }

  stop();
  Termination(rules.grace, rules.settle)
      .finish([&] { return tree.reap() ? tree.members() : Processes{}; },
              after(now(), rules.grace));
  const std::vector<os::Process> survivors = tree.kill(rules.survive_wait);
  if (!survivors.empty()) ending.cause = Cause::kSurvivors;
  return {ending, survivors};
}

}  // namespace hold
