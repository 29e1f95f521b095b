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
#include "turn/refusal.hpp"
#include "turn/tenure.hpp"

namespace hold {
namespace {

using Cause = Ending::Cause;
using Kind = os::Event::Kind;

// Gathers what the Machine needs to know, and carries out what it decides.
class Keeper {
 public:
  Keeper(const Requests& requests, os::Events& events, os::ServiceManager manager,
         std::optional<Porter> porter, os::Pipe news)
      : requests_(requests),
        settings_(requests[0].settings),
        events_(events),
        narrators_(requests.begin(), requests.end()),
        narrator_(narrators_.front()),
        manager_(std::move(manager)),
        porter_(std::move(porter)),
        news_(std::move(news)),
        machine_({settings_.linger, Porter::knows_work(settings_) ? settings_.drain : 0s,
                  settings_.idle},
                 now()) {}

  Result<Exit> run() {
    Result<Exit> exit = keep();
    if (porter_ && !tenure_) porter_->send_home();  // a guardian would keep its orders open
    return exit;
  }

 private:
  Result<Exit> keep() {
    TRY(take_posts());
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
    return Exit{has_failed_ || is_blocked_by_a_stop() ? kExitHoldFailed : 0};
  }

  bool any_post(const auto& holds) const {
    return std::ranges::any_of(posts_, [&](const auto& post) { return holds(*post); });
  }

  bool is_blocked_by_a_stop() const {
    return settings_.stop && any_post([](const Post& post) { return post.is_blocked_by_a_stop(); });
  }

  Result<> take_posts() {
    posts_.clear();
    Words devices;
    Words queues;
    for (Narrator& narrator : narrators_) {
      const Paths& paths =
          posts_
              .emplace_back(TRY(Post::take(requests_[posts_.size()], narrator, news_.writer.get())))
              ->station->paths;
      devices.push_back(paths.device);
      queues.push_back(paths.queue);
    }
    shown_.reset();
    std::string when = settings_.linger > 0s
                           ? "once that has been empty for " + format_duration(settings_.linger)
                           : "";
    if (settings_.idle != kForever) when = "on the first request";
    narrator_.notice(concat("keeping ", join(devices, ","), " for tickets in ",
                            join(queues, " and "),
                            settings_.listen ? ", with the front door on " + *settings_.listen : "",
                            when.empty() ? "" : "; the server starts " + when));
    return {};
  }

  // Returns when to look again if nothing happens.
  Result<Instant> act() {
    const bool is_outdated = any_post([](const Post& post) { return post.is_outdated(); });
    if (is_outdated && !tenure_) TRY(take_posts());
    std::optional<std::string> wanted_by;
    Machine::Sight sight{.must_leave = quitting_ || (is_outdated && tenure_),
                         .stop_has_failed = !tenure_ && is_blocked_by_a_stop()};
    Duration next_look_in = kForever;
    for (const auto& post : posts_) {
      if (!wanted_by) wanted_by = post->lookout.wanted_by();
      sight.queue_has_changed =
          (!tenure_ && post->lookout.has_changed()) || sight.queue_has_changed;
      next_look_in = std::min(next_look_in, post->lookout.next_look_in());
    }
    sight.is_wanted = wanted_by.has_value();
    const Instant looked = now();
    const bool was_draining = machine_.state() == KeeperState::kDraining;
    const Machine::Order order = machine_.decide(looked, sight);
    if (order == Machine::Order::kLaunch) launch();
    if (order == Machine::Order::kDismiss) {
      tenure_->guardian().dismiss();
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
    if (cuts_work && Porter::knows_work(settings_))
      why += "; it is still at work after the drain of " + format_duration(settings_.drain);
    narrator_.notice("stopping the server: " + why);
  }

  void show_state() {
    const KeeperState state = machine_.state();
    if (std::exchange(shown_, state) == state) return;
    if (porter_) porter_->tell(state);  // first, so that the door is shut when we say "draining"
    for (const auto& post : posts_) post->announcement.set_state(std::string(name_of(state)));
    manager_.tell(concat("STATUS=", name_of(state)));
    const bool is_news = state == KeeperState::kServing && Porter::knows_readiness(settings_);
    is_news ? narrator_.notice("the server is ready") : narrator_.detail(name_of(state));
  }

  void launch() {
    const Errand errand(requests_);
    turns_.clear();
    Legs legs;
    for (Narrator& narrator : narrators_) {
      Post& post = *posts_[legs.size()];
      legs.push_back({turns_.emplace_back(errand, post.request, events_, narrator, *post.station),
                      post.lookout});
    }
    auto tenure = Tenure::begin(legs);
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
    if (is_blocked_by_a_stop()) return "the server is not known to be stopped";
    const bool was_asked =
        machine_.state() == KeeperState::kStopping || ending->cause == Cause::kCancelled;
    if (was_asked || ending->never_started()) return std::nullopt;
    if (ending->is_a_watchdogs()) return "a watchdog has ended the server";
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

  const Requests& requests_;
  const Settings& settings_;
  os::Events& events_;
  std::list<Narrator> narrators_;
  Narrator& narrator_;
  os::ServiceManager manager_;
  std::optional<Porter> porter_;
  os::Pipe news_;  // from the guardian
  Machine machine_;
  std::vector<std::unique_ptr<Post>> posts_;
  std::list<Turn> turns_;
  std::optional<Tenure> tenure_;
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

  std::optional<Porter> porter;
  if (Porter::knows_readiness(settings) || Porter::knows_work(settings))
    porter.emplace(TRY(Porter::start(request, plan, events)));
  os::Pipe news = TRY(os::Pipe::open());
  return Keeper(requests, events, std::move(manager), std::move(porter), std::move(news)).run();
}

}  // namespace hold
