#include "keeper/keeper.hpp"

#include <csignal>
#include "base/escape.hpp"
#include "base/limits.hpp"
#include "job/guardian_handle.hpp"
#include "keeper/keeper_files.hpp"
#include "keeper/machine.hpp"
#include "keeper/proxy_process.hpp"
#include "observe/keeper_check.hpp"
#include "observe/outer_holds.hpp"
#include "os/service_manager.hpp"
#include "os/spawn.hpp"
#include "os/system.hpp"
#include "request/environment.hpp"

namespace hold {
namespace {

using Cause = Ending::Cause;
using Kind = os::Event::Kind;

// What the guardian writes to the keeper.
constexpr std::string_view kStarted = "s";
constexpr std::string_view kUp = "u";

// Gathers what the Machine needs to know, and carries out what it decides.
class Keeper {
 public:
  Keeper(const Requests& requests, os::Events& events, os::ServiceManager manager,
         std::optional<ProxyProcess> proxy, os::Pipe news)
      : requests_(requests),
        settings_(requests[0].settings),
        events_(events),
        logs_(requests.begin(), requests.end()),
        log_(logs_.front()),
        manager_(std::move(manager)),
        proxy_(std::move(proxy)),
        news_(std::move(news)),
        machine_({settings_.linger, ProxyProcess::knows_work(settings_) ? settings_.drain : 0s,
                  settings_.idle},
                 now()) {}

  Result<Exit> run() {
    Result<Exit> exit = keep();
    if (proxy_ && !guardian_) proxy_->stop();  // a guardian would keep its orders open
    return exit;
  }

 private:
  Result<Exit> keep() {
    TRY(open_files());
    manager_.tell("READY=1");  // the keeper is; its model may take minutes
    while (!quitting_ || machine_.has_guardian()) {
      const Result<Instant> next_look = act();
      if (!next_look) {  // not exit 2, after which systemd would not try again
        log_.alarm(next_look.error().message);
        return Exit{kExitHoldFailed};
      }
      const Instant next = std::min(*next_look, manager_.feed_watchdog());
      const os::Event event = events_.wait(next, {news_.reader.get(), proxy_ ? proxy_->fd() : -1});
      take_news();
      if (event.kind == Kind::kSignal) on_signal(event.signal);
      if (event.kind == Kind::kChild && guardian_) on_child();
    }
    return Exit{has_failed_ || is_blocked_by_a_stop() ? kExitHoldFailed : 0};
  }

  bool any_device(const auto& holds) const {
    return std::ranges::any_of(files_, [&](const auto& device) { return holds(*device); });
  }

  bool is_wanted() {
    return std::ranges::any_of(
        files_, [](const auto& device) { return device->watcher.wanted_by().has_value(); });
  }

  // The guardian looks for itself only when we cannot tell it.
  bool is_stopped() const {
    const auto keeper = os::Process::find(pid_);
    return keeper && keeper->is_stopped();
  }

  bool is_blocked_by_a_stop() const {
    return settings_.stop &&
           any_device([](const KeeperFiles& device) { return device.is_blocked_by_a_stop(); });
  }

  Result<> open_files() {
    files_.clear();
    Words devices;
    Words queues;
    for (ProgressLog& log : logs_) {
      const Paths& paths =
          files_.emplace_back(TRY(KeeperFiles::open(requests_[files_.size()], log)))->files->paths;
      devices.push_back(paths.device);
      queues.push_back(paths.queue);
    }
    shown_.reset();
    std::string when = settings_.linger > 0s
                           ? "once that has been empty for " + format_duration(settings_.linger)
                           : "";
    if (settings_.idle != kForever) when = "on the first request";
    log_.notice(concat("keeping ", join(devices, ","), " for tickets in ", join(queues, " and "),
                       settings_.listen ? ", with the front door on " + *settings_.listen : "",
                       when.empty() ? "" : "; the server starts " + when));
    return {};
  }

  // Returns when to look again if nothing happens.
  Result<Instant> act() {
    const bool is_outdated =
        any_device([](const KeeperFiles& device) { return device.is_outdated(); });
    if (is_outdated && !guardian_) TRY(open_files());
    std::optional<std::string> wanted_by;
    Machine::Inputs inputs{.must_leave = quitting_ || (is_outdated && guardian_),
                           .stop_has_failed = !guardian_ && is_blocked_by_a_stop()};
    Duration next_look_in = kForever;
    for (const auto& device : files_) {
      if (!wanted_by) wanted_by = device->watcher.wanted_by();
      inputs.queue_has_changed =
          (!guardian_ && device->watcher.has_changed()) || inputs.queue_has_changed;
      next_look_in = std::min(next_look_in, device->watcher.next_look_in());
    }
    inputs.is_wanted = wanted_by.has_value();
    const Instant looked = now();
    const bool was_draining = machine_.state() == KeeperState::kDraining;
    const Machine::Order order = machine_.decide(looked, inputs);
    if (order == Machine::Order::kLaunch) launch();
    if (order == Machine::Order::kDismiss) {
      guardian_->dismiss();
      tell_of_stopping(wanted_by, is_outdated, was_draining && !machine_.is_drained());
    }
    show_state();
    return std::min(machine_.deadline(looked), looked + next_look_in);
  }

  void tell_of_stopping(const std::optional<std::string>& wanted_by, bool has_moved,
                        bool cuts_work) const {
    std::string why = wanted_by ? "yielding to " + *wanted_by
                                : "no request for " + format_duration(settings_.idle);
    if (has_moved) why = "the queue or the lock has moved or was deleted";
    if (quitting_) why = "asked to quit";
    if (cuts_work && ProxyProcess::knows_work(settings_))
      why += "; it is still at work after the drain of " + format_duration(settings_.drain);
    log_.notice("stopping the server: " + why);
  }

  void show_state() {
    const KeeperState state = machine_.state();
    if (std::exchange(shown_, state) == state) return;
    if (proxy_) proxy_->tell(state);  // first, so that the door is shut when we say "draining"
    for (const auto& device : files_) device->announcement.set_state(std::string(name_of(state)));
    manager_.tell(concat("STATUS=", name_of(state)));
    const bool is_news = state == KeeperState::kServing && ProxyProcess::knows_readiness(settings_);
    is_news ? log_.notice("the server is ready") : log_.detail(name_of(state));
  }

  void launch() {
    HoldInfo info(requests_);
    info.keeper = &hooks_;
    devices_.clear();
    for (ProgressLog& log : logs_) {
      const KeeperFiles& device = *files_[devices_.size()];
      devices_.emplace_back(info, device.request, events_, log, *device.files);
    }
    auto guardian = GuardianHandle::start(devices_);
    if (!guardian) return ended(guardian.error().message);
    guardian_.emplace(guardian.take());
  }

  void take_news() {
    const std::string news = os::read_available(news_.reader.get(), limits::kKiB);
    if (contains(news, kStarted)) machine_.server_started(now());
    if (!ProxyProcess::knows_readiness(settings_) &&
        contains(news, settings_.start ? kUp : kStarted))
      machine_.server_is_ready();
    if (proxy_ && !proxy_->inform(machine_)) {
      log_.alarm("the process that runs the front door and the probes has died");
      proxy_.reset();
      has_failed_ = true;
      quit();
    }
    if (has_failed_) machine_.server_is_drained();
  }

  void quit() {
    quitting_ = true;
    manager_.tell("STOPPING=1");
  }

  void on_signal(os::Signal signal) {
    const bool quits = signal.number == SIGTERM || signal.number == SIGINT ||
                       signal.number == SIGHUP || signal.number == SIGQUIT;
    if (quits && signal.is_fatal()) return quit();
    if (guardian_) guardian_->relay(signal);
  }

  void on_child() {
    auto result = guardian_->collect(settings_.survive_wait);
    if (!result) return;
    take_news();  // so that none is taken for the next guardian's
    const WorkResult concluded = guardian_->finish(std::move(*result), quitting_);
    guardian_.reset();
    ended(failure_in(concluded));
  }

  std::optional<std::string> failure_in(const WorkResult& result) const {
    if (!result) return result.error().message;
    if (is_blocked_by_a_stop()) return "the server is not known to be stopped";
    const std::optional<Ending>& ending = *result;
    if (!ending || ending->never_started() || ending->cause == Cause::kCancelled ||
        machine_.state() == KeeperState::kStopping)
      return std::nullopt;
    if (ending->is_a_watchdogs()) return "a watchdog has ended the server";
    if (ending->cause == Cause::kLost) return "the server is gone";
    return concat(settings_.start ? "the start command" : "the server", " exited ",
                  ending->payload.code);
  }

  void ended(const std::optional<std::string>& failure) {
    const auto pause = machine_.guardian_ended(now(), failure.has_value());
    if (failure)
      log_.alarm(concat(
          *failure, quitting_ ? "" : "; trying again in " + format_duration(pause.value_or(0s))));
  }

  const Requests& requests_;
  const Settings& settings_;
  os::Events& events_;
  std::list<ProgressLog> logs_;
  ProgressLog& log_;
  os::ServiceManager manager_;
  std::optional<ProxyProcess> proxy_;
  os::Pipe news_;  // from the guardian
  Machine machine_;
  std::vector<std::unique_ptr<KeeperFiles>> files_;
  DeviceHolds devices_;
  Pid pid_ = os::own_pid();
  KeeperHooks hooks_{.is_wanted = [this] { return is_wanted(); },
                     .must_yield = [this] { return is_stopped() && is_wanted(); },
                     .started = [this] { os::write_all(news_.writer.get(), kStarted); },
                     .service_is_up = [this] { os::write_all(news_.writer.get(), kUp); }};
  std::optional<GuardianHandle> guardian_;
  std::optional<KeeperState> shown_;
  bool quitting_ = false;
  bool has_failed_ = false;
};

}  // namespace

Result<Exit> keep_devices(const Requests& requests) {
  const Request& request = requests[0];
  const Settings& settings = request.settings;
  os::ServiceManager manager = os::ServiceManager::take_over();
  TRY(os::require_own_proc());
  if (auto found = os::find_program(request.command[0], environment_without_queue(request));
      !found) {
    return Error{"cannot run the server: " + found.error().message};
  }
  const Plan plan = TRY(Plan::make(settings));
  TRY(check_commands(settings, environment_without_queue(request)));
  for (const Request& one : requests) {
    for (const OuterHold& outer : find_outer_holds(one.paths)) {
      if (outer.blocks(one.paths)) return outer.refusal(one.program);
    }
    for (const std::string& warning :
         one.verbosity == Verbosity::kQuiet ? Words{} : warnings_about(one))
      os::say(warning);
  }
  os::Events events = TRY(os::Events::take_over_signals());
  os::never_wait_for_stderr();

  std::optional<ProxyProcess> proxy;
  if (ProxyProcess::knows_readiness(settings) || ProxyProcess::knows_work(settings))
    proxy.emplace(TRY(ProxyProcess::start(request, plan, events)));
  os::Pipe news = TRY(os::Pipe::open());
  return Keeper(requests, events, std::move(manager), std::move(proxy), std::move(news)).run();
}

}  // namespace hold
