#include "turn/line.hpp"

#include "base/escape.hpp"
#include "claim/pause.hpp"
#include "format/fields.hpp"
#include "os/process.hpp"
#include "os/system.hpp"
#include "turn/cleanup.hpp"
#include "turn/crossing.hpp"
#include "turn/explanation.hpp"
#include "turn/nesting.hpp"
#include "turn/outlook.hpp"
#include "turn/pool.hpp"
#include "turn/quota.hpp"
#include "turn/refusal.hpp"

namespace hold {
namespace {

using Cause = Ending::Cause;
using Kind = os::Event::Kind;

// A gate that is closed for both of us must open for the one ahead first. It looks every
// kGatePoll, so if it is still gated when ours has been open for this long, its gate is its own.
constexpr Duration kGateHeadStart = 2 * kGatePoll + 100ms;

// Longer than a script's poll and a healthy waiter's nap.
constexpr Duration kOpaqueHeadStart = 5s;

constexpr Duration kTimeToStart = 1s;
// So many waiters behind a gate look at their own as often as the first does.
constexpr std::size_t kMostGatePolls = 8;

// What wakes a waiter when the ticket before it starts, leaves, dies or may be passed.
struct Alarm {
  static Result<Alarm> set(const Entry& blocker, const Queue& queue) {
    Alarm alarm;
    if (blocker.locked) {
      const bool tells_of_gate = os::would_block(*blocker.file, kUngatedByte, os::Lock::kShared);
      alarm.sleeper = TRY(os::LockSleeper::start(
          *blocker.file, tells_of_gate ? kUngatedByte : kWaitingByte, os::Lock::kShared));
      return alarm;
    }
    alarm.changes = os::watch_directory(queue.dir());
    if (blocker.text.pid && !blocker.opaque) alarm.exit = os::watch_exit(*blocker.text.pid);
    return alarm;
  }

  int fd() const { return sleeper ? sleeper->fd() : exit.get(); }

  std::unique_ptr<os::LockSleeper> sleeper;
  os::Fd changes;
  os::Fd exit;
};

// Tells when the ticket before the blocker starts. We are then next to the head, however far back
// we were when our nap began, and must soon notice if the head is stopped.
class Advance {
 public:
  Advance(const Queue& queue, const std::string& name)
      : file_(name.empty() ? Error{} : queue.dir().open_to_read(name)) {
    if (file_ && os::would_block(*file_, kWaitingByte, os::Lock::kShared))
      sleeper_ = os::LockSleeper::start(*file_, kWaitingByte, os::Lock::kShared).value_or(nullptr);
  }

  int fd() const { return sleeper_ && !is_told_ ? sleeper_->fd() : -1; }
  bool is_news() { return fd() >= 0 && (is_told_ = sleeper_->has_woken()); }

 private:
  Result<os::File> file_;
  std::unique_ptr<os::LockSleeper> sleeper_;
  bool is_told_ = false;
};

}  // namespace

Result<Ticket> Line::publish(const Queue& queue, Ticket::Placing placing) const {
  const Identity& who = turn_.who;
  const PriorityClass& priority = turn_.request.priority;
  TicketText text{.pid = who.pid,
                  .label = who.label,
                  .command = shell_words(who.command),
                  .id = who.id,
                  .pid_namespace = os::pid_namespace(),
                  .head_start = turn_.is_nested ? kNestedHeadStart : priority.head_start,
                  .inside = turn_.inside,
                  .devices = who.devices,
                  .time = turn_.request.settings.time,
                  .cap = priority.time,
                  .priority = priority.name};
  text.lease = turn_.request.lease.has_value();
  if (text.lease) text.acquirer = turn_.request.lease->acquirer;
  // One that moves to another queue takes its extensions along.
  if (placing.is_move) text.time = ticket_->text().limit();
  if (turn_.request.takes_members()) {
    text.count = turn_.request.hardware.count;
    text.members = Hardware::ids_of(turn_.request.hardware.members);
  }
  placing.is_patient = turn_.is_patient();
  return Ticket::publish(queue, text, who.enqueued, placing);
}

Result<> Line::join(std::list<Line>& lines) {
  std::optional<Stamp> stamp;
  for (auto line = lines.begin(); line != lines.end();) {
    line->ticket_.reset();
    const auto got = stamp_of(
        line->ticket_.emplace(TRY(line->publish(line->turn_.station->queue, {stamp}))).name());
    const bool agrees = !stamp || got == stamp || line == lines.begin();
    line = agrees ? std::next(line) : lines.begin();
    stamp = got;
  }
  for (const Line& line : lines) TRY(require_within_quota(line.turn_, *line.ticket_));
  for (const Line& line : lines)
    line.turn_.narrator.queued(line.turn_.who.label, line.ticket_->name());
  return {};
}

Result<> Line::check_outer_holds() {
  if (turn_.inside.empty() || now() < next_look_for_cycle_) return {};
  next_look_for_cycle_ = now() + 500ms;
  TRY(turn_.reentry->require_leases());
  return require_no_cycle(turn_.station->paths, turn_.who.id);
}

void Line::needs_keeper(bool to_yield) {
  if (turn_.is_patient() && (std::exchange(needs_keeper_, to_yield) != to_yield || !to_yield))
    ticket_->mark_patient(!to_yield);
}

Result<std::optional<Ending>> Line::wait_until_first(Courtesy& courtesy) {
  gates_open_since_.reset();
  for (;;) {
    if (ticket_->is_gone()) return {Ending{Cause::kTicketGone}};
    TRY(follow_the_files());
    Words ahead = TRY(ticket_->names_ahead());
    const Standing standing = look(ahead);
    if (standing.is_first()) return {std::nullopt};
    TRY(check_outer_holds());

    const Explanation why = explain_wait(*turn_.station, turn_.request, ahead, standing);
    const Reason& reason = why.reason;
    courtesy.waits_on(turn_, reason);
    Instant deadline = turn_.wait_deadline();
    if (may_start_beside(*standing.blocker) && turn_.waited() < kTimeToStart) {
      deadline = turn_.arrived + kTimeToStart;
    } else if (now() < deadline) {
      turn_.narrator.waiting(why.position, reason, [&] {
        return reason.needs_a_person ? std::nullopt : estimate_wait(turn_, ahead);
      });
    } else {
      return {Ending{.cause = Cause::kGaveUp, .reason = turn_.in_context(reason.told())}};
    }
    // A pool's holders keep their tickets, and are not in the way.
    const std::size_t place = std::min(standing.ahead, why.position);
    const std::string second = place > 2 ? ahead[standing.ahead - 2] : "";
    ahead = Words();  // a thousand waiters would each keep a thousand names
    if (auto ending = TRY(sleep_behind(standing, place, second, deadline))) return ending;
    if (is_next_after(*standing.blocker)) return {std::nullopt};
  }
}

// Holds that come to a pool together line up for a moment, and that is no wait.
bool Line::may_start_beside(const Entry& blocker) const {
  return turn_.request.takes_members() && blocker.locked &&
         blocker.state == Entry::State::kWaiting && blocker.info->age() < kTimeToStart &&
         has_room(turn_.request, *turn_.station);
}

// Spares the next in line a listing of the queue, which would slow the hand-off between short jobs.
bool Line::is_next_after(const Entry& blocker) const {
  return !passed_ && blocker.state == Entry::State::kWaiting && blocker.has_started_as_first() &&
         !ticket_->may_be_overtaken();
}

// The queue may have become shared, or a lock file been deleted. The ticket keeps its stamp.
Result<> Line::follow_the_files() {
  Station& station = *turn_.station;
  if (!station.has_moved(turn_.request.where)) {
    if (station.lock.should_be_reopened()) station.lock = TRY(DeviceLock::open(station.paths));
    return {};
  }
  const Paths paths = TRY(resolve_paths(turn_.request.where));
  TRY(require_keepers_see(paths, turn_.request.settings));
  auto next = TRY(Station::open(paths, turn_.request.settings, turn_.narrator));
  Ticket moved = TRY(publish(next->queue, {.stamp = stamp_of(ticket_->name()), .is_move = true}));
  ticket_.emplace(std::move(moved));
  hindrances_ = {};
  if (paths.queue != station.paths.queue)
    turn_.narrator.notice("the queue has moved to " + paths.queue);
  later_station_ = std::move(next);
  turn_.station = later_station_.get();
  return {};
}

Standing Line::stand_behind(const Words& ahead) const {
  const Queue& queue = turn_.station->queue;
  return find_standing(ahead, passing_,
                       [&](const std::string& name) { return queue.inspect(name); });
}

Standing Line::look(const Words& ahead) {
  passing_ = {};
  Standing standing = stand_behind(ahead);
  if (standing.blocker && standing.blocker->opaque && may_pass_opaque(ahead.size())) {
    passing_.opaque = true;
    standing = stand_behind(ahead);
  }
  const std::optional<Reason> gate = own_gate(standing);
  const bool is_published = gate && (gate->needs_a_person || standing.ahead <= kMostGatePolls);
  is_published ? kept_back(Hindrance::kOwn, *gate) : free_to_start(Hindrance::kOwn);
  polls_gate_ = is_published && !gate->needs_a_person;
  if (gate || !standing.blocker || standing.blocker->state != Entry::State::kGated) {
    gates_open_since_.reset();
  } else if (may_pass_gated()) {
    passing_.gated = true;
    standing = stand_behind(ahead);
  }
  passed_ = standing.passed;
  return standing;
}

// What would keep us back even at the head. A gate is read only behind one that is gated.
std::optional<Reason> Line::own_gate(const Standing& standing) {
  if (const auto hardware = standing.blocker ? current_.get() : nullptr; !hardware)
    return Reason{.key = "config", .text = hardware.error().message, .needs_a_person = true};
  if (auto blocked = lacks_sound_members(turn_.request, turn_.station->paths)) return blocked;
  if (!standing.blocker || standing.blocker->state != Entry::State::kGated) return std::nullopt;
  const auto gate = turn_.gates.read(&turn_.station->queue.dir()).closed;
  return gate ? std::optional(Reason{std::string(gate->name), gate->reason}) : std::nullopt;
}

bool Line::may_pass_gated() {
  if (!gates_open_since_) gates_open_since_ = now();
  return now() >= std::min(*gates_open_since_ + kGateHeadStart, turn_.wait_deadline());
}

// We cannot see whether they are stopped, so we go by their leaving a free device unclaimed.
bool Line::may_pass_opaque(std::size_t ahead) {
  const bool is_free = has_room(turn_.request, *turn_.station);
  if (!is_free || std::exchange(ahead_when_idle_, ahead) != ahead) idle_since_.reset();
  if (is_free && !idle_since_) idle_since_ = now();
  return idle_since_ && now() >= *idle_since_ + kOpaqueHeadStart + nap_at(ahead, kForever);
}

Result<std::optional<Ending>> Line::sleep_behind(const Standing& standing, std::size_t place,
                                                 const std::string& second, Instant deadline) {
  const Station& station = *turn_.station;
  const Entry& blocker = *standing.blocker;
  const Alarm alarm = TRY(Alarm::set(blocker, station.queue));
  Advance advance(station.queue, second);
  const WallTime last_change = station.queue.dir().info().modified;
  if (!station.queue.dir().info(blocker.name)) return {std::nullopt};

  const Duration longest =
      polls_gate_ ? kGatePoll : (turn_.narrator.has_live_line() ? 3s : kForever);
  const auto end_of_nap = [&, began = now()] {
    const Duration nap = std::min(nap_at(place, now() - began), longest);
    return std::min(now() + (gates_open_since_ ? kGateHeadStart : nap), deadline);
  };
  if (standing.ahead > 2) os::give_back_memory();
  for (Instant next_look = end_of_nap();;) {
    const os::Event event = turn_.events.wait(std::min(next_look, turn_.narrator.still_waiting()),
                                              {alarm.fd(), advance.fd()});
    if (auto ending = interruption(event)) return ending;
    if (event.kind == Kind::kReady && advance.is_news()) {
      place = 1;
      next_look = std::min(next_look, end_of_nap());
      continue;
    }
    if (event.kind == Kind::kSignal || event.kind == Kind::kChild) continue;
    if (event.kind == Kind::kDeadline && now() < next_look) continue;
    next_look = end_of_nap();
    const bool all_is_as_it_was = event.kind == Kind::kDeadline && now() < deadline &&
                                  station.queue.dir().info().modified == last_change &&
                                  station.lock.is_held_by_another() && turn_.inside.empty() &&
                                  !turn_.is_patient() && !polls_gate_ &&
                                  !station.has_moved(turn_.request.where);
    if (!all_is_as_it_was) return {std::nullopt};
  }
}

Result<std::optional<Cause>> Line::check() {
  if (ticket_->is_gone()) return {Cause::kTicketGone};
  TRY(check_outer_holds());
  if (!passed_ && !ticket_->may_be_overtaken()) return {std::nullopt};
  const Standing standing = stand_behind(TRY(ticket_->names_ahead()));
  passed_ = standing.passed;
  if (!standing.is_first()) return {Cause::kLookAgain};
  return {std::nullopt};
}

void Line::kept_back(Hindrance hindrance, const Reason& reason) {
  if (std::exchange(hindrances_.at(static_cast<std::size_t>(hindrance)), reason.key) != reason.key)
    ticket_->mark_gated(reason.told());
}

void Line::free_to_start(Hindrance hindrance) {
  if (!std::exchange(hindrances_.at(static_cast<std::size_t>(hindrance)), std::nullopt)) return;
  passing_.gated = false;  // those whom we passed may be free as well, and then go first
  if (!hindrances_[0] && !hindrances_[1]) ticket_->mark_open();
}

void Line::start_over() {
  hindrances_ = {};
  ticket_->mark_open();
  needs_keeper(false);
}

void Line::explain(const Ending& ending) const {
  const Station& station = *turn_.station;
  if (ending.cause == Cause::kRecentFault) turn_.narrator.alarm(ending.reason);
  if (ending.cause == Cause::kTicketGone)
    turn_.narrator.ticket_gone(ticket_->name(), station.paths.queue, cancelled());
  if (ending.cause != Cause::kGaveUp) return;
  const Words names = station.queue.names().value_or({});
  const auto token = station.token();
  turn_.narrator.gave_up(hold::join(turn_.who.devices, ","), turn_.waited(), ending.reason,
                         names.empty() ? "none" : names.front(), token ? token->text.line : "free");
}

}  // namespace hold
