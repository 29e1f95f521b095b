#include "keeper/keeper.hpp"

#include <csignal>

#include "base/escape.hpp"
#include "claim/announcement.hpp"
#include "keeper/lookout.hpp"
#include "keeper/schedule.hpp"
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

// The files that the keeper has open and watches. It opens them anew when they move or vanish.
struct Post {
  static Result<std::unique_ptr<Post>> take(const Request& request, Narrator& narrator) {
    const Paths paths = TRY(resolve_paths(request.where));
    auto station = TRY(Station::open(paths, request.settings, narrator));
    const bool follows_fleet =
        paths.queue == queue_in_home(os::home_directory().value_or(""), paths.device);
    const AnnouncementText text{.pid = os::own_pid(),
                                .command = shell_words(recorded_command(request)),
                                .fleet = follows_fleet ? paths.fleet : "",
                                .queue = paths.queue,
                                .queue_inode = station->queue.dir().info().inode};
    Announcement announcement = TRY(Announcement::make(paths, station->lock, text));
    TRY(require_keepers_see(paths, request.settings));
    Lookout lookout(*station, text.pid);
    return std::make_unique<Post>(
        Post{std::move(station), std::move(announcement), std::move(lookout)});
  }

  bool is_outdated(const Request& request) const {
    return station->has_moved(request.where) || !station->queue.dir().is_still_at_path() ||
           station->lock.should_be_reopened() ||
           (station->lock.is_intact() && !announcement.is_intact());
  }

  std::unique_ptr<Station> station;
  Announcement announcement;
  Lookout lookout;
};

class Keeper {
 public:
  Keeper(const Request& request, os::Events& events)
      : request_(request),
        events_(events),
        narrator_(request),
        schedule_(request.settings.linger, now()) {}

  Result<> run() {
    TRY(take_post());
    while (!quitting_ || state_ != State::kWaiting) {
      const Instant next = TRY(act());
      handle(events_.wait(next));
    }
    return {};
  }

 private:
  enum class State { kWaiting, kServing, kStopping };

  Result<> take_post() {
    const Duration linger = request_.settings.linger;
    post_.reset();
    post_ = TRY(Post::take(request_, narrator_));
    narrator_.notice(concat(
        "keeping ", request_.paths.device, " for tickets in ", post_->station->paths.queue,
        linger > 0s ? "; the server starts once that has been empty for " + format_duration(linger)
                    : ""));
    return {};
  }

  // Returns when to look again if nothing happens.
  Result<Instant> act() {
    if (state_ == State::kStopping) return kNever;
    if (post_->is_outdated(request_)) {
      if (state_ == State::kServing) return stop("the queue or the lock has moved or was deleted");
      TRY(take_post());
    }
    Lookout& lookout = post_->lookout;
    const auto wanted_by = lookout.wanted_by();
    if (lookout.has_changed() || wanted_by) schedule_.queue_was_busy(now());
    const Instant next_look = now() + lookout.next_look_in();
    if (state_ == State::kServing) {
      return wanted_by ? stop("yielding to " + quoted_label(*wanted_by)) : next_look;
    }
    if (wanted_by) return next_look;
    if (now() < schedule_.start_at()) return std::min(next_look, schedule_.start_at());
    start();
    return std::min(next_look, state_ == State::kServing ? kNever : schedule_.start_at());
  }

  void start() {
    turn_.emplace(request_, events_, narrator_, *post_->station);
    auto tenure = Tenure::begin(*turn_, post_->lookout);
    if (!tenure) return back_off(tenure.error().message);
    tenure_.emplace(tenure.take());
    state_ = State::kServing;
  }

  Instant stop(std::string_view why) {
    tenure_->guardian().dismiss();
    state_ = State::kStopping;
    narrator_.notice(concat("stopping the server: ", why));
    return kNever;
  }

  void handle(const os::Event& event) {
    if (event.kind == Kind::kSignal) on_signal(event.signal);
    if (event.kind != Kind::kChild || !tenure_) return;
    if (auto result = tenure_->guardian().collect(request_.settings.survive_wait)) {
      on_end(tenure_->conclude(std::move(*result)));
    }
  }

  void on_signal(os::Signal signal) {
    const bool quits = signal.number == SIGTERM || signal.number == SIGINT ||
                       signal.number == SIGHUP || signal.number == SIGQUIT;
    if (quits && signal.is_fatal()) {
      quitting_ = true;
      if (state_ == State::kServing) stop("asked to quit");
    } else if (state_ == State::kServing) {
      tenure_->guardian().relay(signal);
    }
  }

  void on_end(const Result<Ending>& ending) {
    tenure_.reset();
    const bool was_asked = std::exchange(state_, State::kWaiting) == State::kStopping;
    if (!ending) return back_off(ending.error().message);
    if (was_asked || ending->never_started() || ending->cause == Cause::kCancelled) return;
    back_off(ending->cause == Cause::kLost ? "the server is gone"
                                           : concat("the server exited ", ending->payload.code));
  }

  void back_off(std::string_view why) {
    const Duration pause = schedule_.server_failed(now(), turn_->waited());
    narrator_.alarm(concat(why, "; trying again in ", format_duration(pause)));
  }

  const Request& request_;
  os::Events& events_;
  Narrator narrator_;
  Schedule schedule_;
  std::unique_ptr<Post> post_;
  std::optional<Turn> turn_;
  std::optional<Tenure> tenure_;
  State state_ = State::kWaiting;
  bool quitting_ = false;
};

}  // namespace

Result<> keep_device(const Request& request) {
  TRY(os::require_own_proc());
  if (auto found = os::find_program(request.command[0], environment_without_queue(request));
      !found) {
    return Error{"cannot run the server: " + found.error().message};
  }
  for (const OuterHold& outer : find_outer_holds(request.paths)) {
    if (outer.blocks(request.paths)) return outer.refusal(request.program);
  }
  os::Events events = TRY(os::Events::take_over_signals());
  if (request.paths.warning && request.verbosity != Verbosity::kQuiet)
    os::say(*request.paths.warning);
  os::never_wait_for_stderr();
  return Keeper(request, events).run();
}

}  // namespace hold
