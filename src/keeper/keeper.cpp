#include "keeper/keeper.hpp"

#include <csignal>
#include "base/escape.hpp"
#include "base/limits.hpp"
#include "keeper/machine.hpp"
#include "keeper/porter.hpp"
#include "keeper/post.hpp"
#include "os/service_manager.hpp"
#include "os/spawn.hpp"
#include "os/system.hpp"
#include "turn/environment.hpp"
#include "turn/nesting.hpp"
#include "turn/tenure.hpp"

namespace hold {
namespace {

using Cause = Ending::Cause;
using Kind = os::Event::Kind;

// Gathers what the Machine needs to know, and carries out what it decides.
class Keeper {
 public:
  Keeper(const Request& request, os::Events& events, os::ServiceManager manager,
         std::optional<Porter> porter, os::Pipe news)
      : request_(request),
        settings_(request.settings),
        events_(events),
        narrator_(request),
        manager_(std::move(manager)),
        porter_(std::move(porter)),
        news_(std::move(news)),
        machine_({settings_.linger, Porter::knows_work(settings_) ? settings_.drain : 0s,
                  settings_.idle},
                 now()) {}

  Result<Exit> run() {
    TRY(take_post());
    manager_.tell("READY=1");  // the keeper is; its model may take minutes
    while (!quitting_ || machine_.has_guardian()) {
      const Result<Instant> next_look = act();
      if (!next_look) {  // not exit 2, after which systemd would not try again
        narrator_.alarm(next_look.error().message);
        return Exit{kExitHoldFailed};
      }
      const Instant next = std::min(*next_look, manager_.feed_watchdog());
      const os::Event event =
          events_.wait(next, {news_.reader.get(), porter_ ? porter_->fd() : -1});
      take_news();
      if (event.kind == Kind::kSignal) on_signal(event.signal);
      if (event.kind == Kind::kChild && tenure_) on_child();
    }
    if (porter_) porter_->send_home(events_);
    return Exit{has_failed_ || (settings_.stop && post_->is_blocked_by_a_stop()) ? kExitHoldFailed
                                                                                 : 0};
  }

 private:
  Result<> take_post() {
    post_.reset();
    post_ = TRY(Post::take(request_, narrator_, news_.writer.get()));
    shown_.reset();
    std::string when = settings_.linger > 0s
                           ? "once that has been empty for " + format_duration(settings_.linger)
                           : "";
    if (settings_.idle != kForever) when = "on the first request";
    narrator_.notice(concat("keeping ", request_.paths.device, " for tickets in ",
                            post_->station->paths.queue,
                            settings_.listen ? ", with the front door on " + *settings_.listen : "",
                            when.empty() ? "" : "; the server starts " + when));
    return {};
  }

  // Returns when to look again if nothing happens.
  Result<Instant> act() {
    const bool is_outdated = post_->is_outdated(request_);
    if (is_outdated && !tenure_) TRY(take_post());
    Lookout& lookout = post_->lookout;
    const auto wanted_by = lookout.wanted_by();
    const Machine::Sight sight{
        .is_wanted = wanted_by.has_value(),
        .queue_has_changed = lookout.has_changed(),
        .must_leave = quitting_ || (is_outdated && tenure_),
        .stop_has_failed = !tenure_ && settings_.stop && post_->is_blocked_by_a_stop()};
    const Instant looked = now();
    const bool was_draining = machine_.state() == KeeperState::kDraining;
    const Machine::Order order = machine_.decide(looked, sight);
    if (order == Machine::Order::kLaunch) launch();
    if (order == Machine::Order::kDismiss) {
      tenure_->guardian().dismiss();
      tell_of_stopping(wanted_by, is_outdated, was_draining && !machine_.is_drained());
    }
    show_state();
    return std::min(machine_.deadline(looked), looked + lookout.next_look_in());
  }

  void tell_of_stopping(const std::optional<std::string>& wanted_by, bool has_moved,
                        bool cuts_work) const {
    std::string why = wanted_by ? "yielding to " + quoted_label(*wanted_by)
                                : "no request for " + format_duration(settings_.idle);
    if (has_moved) why = "the queue or the lock has moved or was deleted";
    if (quitting_) why = "asked to quit";
    if (cuts_work && Porter::knows_work(settings_))
      why += "; it is still at work after the drain of " + format_duration(settings_.drain);
    narrator_.notice("stopping the server: " + why);
  }

  void show_state() {
    const KeeperState state = machine_.state();
    if (std::exchange(shown_, state) == state) return;
    if (porter_) porter_->tell(state);
    post_->announcement.set_state(std::string(name_of(state)));
    manager_.tell(concat("STATUS=", name_of(state)));
    const bool is_news = state == KeeperState::kServing && Porter::knows_readiness(settings_);
    is_news ? narrator_.notice("the server is ready") : narrator_.detail(name_of(state));
  }

  void launch() {
    turn_.emplace(request_, events_, narrator_, *post_->station);
    auto tenure = Tenure::begin(*turn_, post_->lookout);
    if (!tenure) return ended(tenure.error().message);
    tenure_.emplace(tenure.take());
  }

  void take_news() {
    const std::string news = os::read_available(news_.reader.get(), limits::kKiB);
    if (contains(news, Lookout::kStarted)) machine_.server_started(now());
    if (!Porter::knows_readiness(settings_) &&
        contains(news, settings_.start ? Lookout::kUp : Lookout::kStarted))
      machine_.server_is_ready();
    if (porter_ && !porter_->inform(machine_)) {
      narrator_.alarm("the process that runs the front door and the probes has died");
      porter_.reset();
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
    if (tenure_) tenure_->guardian().relay(signal);
  }

  void on_child() {
    auto result = tenure_->guardian().collect(settings_.survive_wait);
    if (!result) return;
    take_news();  // so that none is taken for the next guardian's
    const Result<Ending> ending = tenure_->conclude(std::move(*result), quitting_);
    tenure_.reset();
    ended(failure_in(ending));
  }

  std::optional<std::string> failure_in(const Result<Ending>& ending) const {
    if (!ending) return ending.error().message;
    if (settings_.stop && post_->is_blocked_by_a_stop())
      return "the server is not known to be stopped";
    const bool was_asked =
        machine_.state() == KeeperState::kStopping || ending->cause == Cause::kCancelled;
    if (was_asked || ending->never_started()) return std::nullopt;
    if (ending->cause == Cause::kLost) return "the server is gone";
    return concat(settings_.start ? "the start command" : "the server", " exited ",
                  ending->payload.code);
  }

  void ended(const std::optional<std::string>& failure) {
    const auto pause = machine_.guardian_ended(now(), failure.has_value());
    if (failure)
      narrator_.alarm(concat(
          *failure, quitting_ ? "" : "; trying again in " + format_duration(pause.value_or(0s))));
  }

  const Request& request_;
  const Settings& settings_;
  os::Events& events_;
  Narrator narrator_;
  os::ServiceManager manager_;
  std::optional<Porter> porter_;
  os::Pipe news_;  // from the guardian
  Machine machine_;
  std::unique_ptr<Post> post_;
  std::optional<Turn> turn_;
  std::optional<Tenure> tenure_;
  std::optional<KeeperState> shown_;
  bool quitting_ = false;
  bool has_failed_ = false;
};

}  // namespace

Result<Exit> keep_device(const Request& request) {
  const Settings& settings = request.settings;
  os::ServiceManager manager = os::ServiceManager::take_over();
  TRY(os::require_own_proc());
  if (auto found = os::find_program(request.command[0], environment_without_queue(request));
      !found) {
    return Error{"cannot run the server: " + found.error().message};
  }
  const Plan plan = TRY(Plan::make(settings));
  TRY(check_commands(settings, environment_without_queue(request)));
  for (const OuterHold& outer : find_outer_holds(request.paths)) {
    if (outer.blocks(request.paths)) return outer.refusal(request.program);
  }
  os::Events events = TRY(os::Events::take_over_signals());
  if (request.paths.warning && request.verbosity != Verbosity::kQuiet)
    os::say(*request.paths.warning);
  os::never_wait_for_stderr();

  std::optional<Porter> porter;
  if (Porter::knows_readiness(settings) || Porter::knows_work(settings))
    porter.emplace(TRY(Porter::start(request, plan, events)));
  os::Pipe news = TRY(os::Pipe::open());
  return Keeper(request, events, std::move(manager), std::move(porter), std::move(news)).run();
}

}  // namespace hold
