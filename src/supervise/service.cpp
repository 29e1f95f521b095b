#include "supervise/service.hpp"

#include <algorithm>
#include <csignal>
#include "os/log.hpp"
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

void wait_while(const std::function<bool()>& condition, Duration patience) {
  for (const Instant limit = after(now(), patience); condition() && now() < limit;)
    os::await_child(50ms);
}

// Or it could start the server just after the stop.
void end_start_command(Pid pid, Tree& tree, const RunRules& rules) {
  const auto command =
      tree.reap() && !tree.watched_status() ? os::Process::find(pid) : std::nullopt;
  if (!command) return;
  const std::vector<os::Process> family = command->with_descendants(rules.spare);
  for (const os::Process& process : family) process.signal(SIGTERM);
  const auto any_lives = [&] { return std::ranges::any_of(family, &os::Process::still_lives); };
  wait_while(any_lives, rules.grace);
  if (any_lives()) tree.kill(rules.survive_wait);
}

}  // namespace

RunResult supervise_service(const os::Command& start, os::Events& events, const RunRules& rules,
                            RunObserver& observer, const std::function<void()>& stop) {
  Tree tree(rules.spare);
  const Result<Pid> pid = os::spawn(start, events);
  Ending ending{Cause::kExited, {.code = kExitNotRunnable}};
  if (pid) {
    tree.watch(*pid);
    observer.started();
    ending = attend(tree, events, observer);
    end_start_command(*pid, tree, rules);
  } else {
    os::say(pid.error().message);
  }

  stop();
  tree.ask_to_end();
  wait_while([&] { return tree.reap(); }, rules.grace);
  const std::vector<os::Process> survivors = tree.kill(rules.survive_wait);
  if (!survivors.empty()) ending.cause = Cause::kSurvivors;
  return {ending, survivors};
}

}  // namespace hold
