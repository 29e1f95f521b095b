#include "turn/take.hpp"

#include <iterator>
#include <list>

#include "os/callers.hpp"
#include "os/system.hpp"
#include "os/terminal.hpp"
#include "supervise/guardian.hpp"
#include "turn/environment.hpp"
#include "turn/exit_code.hpp"
#include "turn/guest.hpp"
#include "turn/line.hpp"
#include "turn/nesting.hpp"
#include "turn/place.hpp"
#include "turn/refusal.hpp"
#include "turn/tenure.hpp"
#include "turn/watcher.hpp"

namespace hold {
namespace {

using Cause = Ending::Cause;

// One attempt, with a ticket in each device's queue.
class Attempt {
 public:
  Attempt(const Requests& requests, os::Events& events) : requests_(requests), events_(events) {}

  Result<> open();
  // False if nothing hints at a hold around this one.
  bool may_be_nested() const;
  Result<Ending> run(const Errand& errand);
  bool was_told_to_end() const { return was_told_to_end_; }
  const Narrator& narrator() const { return narrators_.front(); }

 private:
  Result<Ending> wait_and_run();
  Result<Ending> try_to_run();
  Ending wait_for_space(const Error& error);
  Result<bool> reopen_deleted_locks();

  const Requests& requests_;
  os::Events& events_;
  std::list<Narrator> narrators_;
  std::vector<std::unique_ptr<Station>> stations_;
  std::list<Turn> turns_;
  std::list<Line> lines_;
  Legs legs_;
  bool was_told_to_end_ = false;
};

// Nothing is created for a hold that a keeper refuses.
Result<> Attempt::open() {
  for (const Request& request : requests_)
    TRY(require_keepers_see(request.paths, request.settings));
  for (const Request& request : requests_)
    stations_.push_back(
        TRY(Station::open(request.paths, request.settings, narrators_.emplace_back(request))));
  return {};
}

bool Attempt::may_be_nested() const {
  return shows_signs_of_nesting() || std::ranges::any_of(stations_, [](const auto& station) {
           return station->lock.is_held_by_another() || station->token();
         });
}

Result<Ending> Attempt::run(const Errand& errand) {
  for (Narrator& narrator : narrators_) {
    const std::size_t index = legs_.size();
    Turn& turn =
        turns_.emplace_back(errand, requests_[index], events_, narrator, *stations_[index]);
    legs_.push_back({turn, lines_.emplace_back(turn)});
    if (errand.who.attempt > 1) continue;
    for (const std::string& warning : warnings_about(turn.request)) narrator.notice(warning);
  }
  TRY(Line::join(lines_));
  const Ending ending = TRY(wait_and_run());
  const auto cancelled =
      ending.never_started() || ending.is_a_watchdogs() ? lines_.front().cancelled() : std::nullopt;
  was_told_to_end_ = was_told_to_end_ || cancelled;
  if (!ending.never_started()) return ending;
  for (Narrator& narrator : narrators_) narrator.stop_waiting();
  lines_.front().explain(ending);
  for (Line& line : lines_) line.leave();
  Record record = turns_.front().record_of(ending);
  if (cancelled || !ending.reason.empty())
    record.notes = {cancelled ? "cancelled by " + *cancelled : ending.reason};
  for (const Turn& turn : turns_) {
    turn.save(record);
    turn.trim_logs();
  }
  tell_caller(requests_[0], record, narrator());
  return ending;
}

Result<Ending> Attempt::wait_and_run() {
  for (;;) {
    Courtesy courtesy(legs_);
    for (Line& line : lines_) {
      if (const auto ending = TRY(line.wait_until_first(courtesy))) return *ending;
    }
    courtesy.end();
    Result<Ending> ending = try_to_run();
    if (ending.failed_with(ENOSPC)) ending = wait_for_space(ending.error());
    if (ending ? ending->cause != Cause::kLookAgain : !TRY(reopen_deleted_locks())) return ending;
    for (Line& line : lines_) line.start_over();
  }
}

Result<Ending> Attempt::try_to_run() {
  const auto modes = os::TerminalModes::save();
  Tenure tenure = TRY(Tenure::begin(legs_));
  const Ending ending =
      TRY(tenure.conclude(tenure.guardian().attend(requests_[0].settings.survive_wait)));
  // A shell does this for a command that was killed, but it sees only that we exited.
  if (ending.payload.signal != 0 || ending.cause == Cause::kLost) modes.restore();
  const std::optional<Ending>& interrupted = tenure.guardian().interrupted();
  was_told_to_end_ = interrupted.has_value();
  return ending.cause == Cause::kLookAgain ? interrupted.value_or(ending) : ending;
}

// Nothing has run, and our ticket needs no more space.
Ending Attempt::wait_for_space(const Error& error) {
  const Turn& turn = turns_.front();
  const Reason reason{.key = "full", .text = "the disk is full: " + error.message};
  if (now() >= turn.wait_deadline()) return {.cause = Cause::kGaveUp, .reason = reason.text};
  turn.narrator.waiting(1, reason);
  const Instant next_try =
      std::min({now() + 500ms, turn.wait_deadline(), turn.narrator.still_waiting()});
  return interruption(events_.wait(next_try)).value_or(Ending{Cause::kLookAgain});
}

Result<bool> Attempt::reopen_deleted_locks() {
  bool any = false;
  for (const Turn& turn : turns_) {
    if (turn.station->lock.is_intact()) continue;
    turn.station->lock = TRY(DeviceLock::open(turn.station->paths));
    any = true;
  }
  return any;
}

// Those that no hold around this one has; the others join `reentry`. An error if one has a device
// that we may not share.
Result<Requests> still_to_take(const Requests& requests, const std::vector<OuterHold>& outer_holds,
                               Reentry& reentry) {
  Requests left;
  for (const Request& request : requests) {
    const auto outer = std::ranges::find_if(
        outer_holds, [&](const OuterHold& one) { return one.blocks(request.paths); });
    if (outer == outer_holds.end()) {
      left.push_back(request);
      continue;
    }
    if (!outer->proved || !(request.reenter || request.is_added || outer->is_slurms))
      return outer->refusal(request.program);
    if (!request.is_added) TRY(outer->require_members_for(request));
    Words added;
    for (const OuterHold& copy : outer_holds) {
      if (copy.id != outer->id || !copy.blocks(request.paths) ||
          is_among(copy.record.value_or(""), added))
        continue;
      added.push_back(copy.record.value_or(""));
      TRY(reentry.add(copy, request));
    }
  }
  return left;
}

Result<Ending> take_with_retries(
    const Requests& requests, std::optional<Attempt>& attempt,
    const std::function<Errand(const Requests&, std::size_t)>& errand_for, os::Events& events) {
  const std::size_t retries = requests[0].settings.retry;
  for (std::size_t number = 1;; ++number) {
    const Ending ending = TRY(attempt->run(errand_for(requests, number)));
    if (!ending.is_a_watchdogs() || ending.cleanup_failed || attempt->was_told_to_end() ||
        number > retries)
      return ending;
    attempt->narrator().notice(concat("queueing again: retry ", number, " of ", retries));
    TRY(attempt.emplace(requests, events).open());
  }
}

Result<Ending> take_or_reenter(const Requests& requests, os::Events& events) {
  std::optional<Attempt> attempt(std::in_place, requests, events);
  const Result<> opened = attempt->open();  // a nested hold may not need the queue
  std::vector<OuterHold> outer_holds;
  for (const Request& request : requests) {
    if (!opened || attempt->may_be_nested())
      std::ranges::move(find_outer_holds(request.paths), std::back_inserter(outer_holds));
  }
  const Request& first = requests[0];
  if (!outer_holds.empty() && first.is_script())
    outer_holds = allow_nesting(std::move(outer_holds), requests);

  const auto reentry = std::make_shared<Reentry>();
  const auto errand_for = [&](const Requests& taken, std::size_t number) {
    Errand errand(taken, number);
    errand.reentry = reentry;
    enter(outer_holds, errand);
    return errand;
  };
  const Requests left =
      outer_holds.empty() ? Requests{} : TRY(still_to_take(requests, outer_holds, *reentry));
  if (outer_holds.empty() || left.size() == requests.size()) {
    if (!opened) return opened.error();
    return take_with_retries(requests, attempt, errand_for, events);
  }

  if (left.empty() && first.lease) return outer_holds[0].refusal(first.program);
  Narrator narrator(first);
  if (const auto ending = reentry->await_turn(first, narrator, events)) return *ending;
  if (left.empty()) {
    if (!reentry->has_lease()) outer_holds.clear();  // it keeps the mark of the command around it
    return run_as_guest(first, errand_for(requests, 1), events);
  }
  TRY(attempt.emplace(left, events).open());
  return take_with_retries(left, attempt, errand_for, events);
}

}  // namespace

Result<Ending> take_devices(const Requests& requests) {
  TRY(os::require_own_proc());
  os::Events events = TRY(os::Events::take_over_signals());
  const auto callers = requests[0].settings.with_parent ? os::Callers::watch(events)
                                                        : Result<std::unique_ptr<os::Callers>>();
  if (!callers) return Error{"--with-parent: " + callers.error().message};
  if (const auto& lease = requests[0].lease;
      lease && !(events.watch(lease->pid) && events.watch(lease->acquirer)))
    return Error{concat("--pid ", lease->pid,
                        ": there is no such process here; name one that lasts as long as the lease "
                        "should, such as $$")};
  os::never_wait_for_stderr();
  return take_or_reenter(requests, events);
}

}  // namespace hold
