#include "turn/turn.hpp"

#include "base/escape.hpp"
#include "base/limits.hpp"
#include "os/mark.hpp"
#include "os/mounts.hpp"
#include "os/system.hpp"
#include "turn/cleanup.hpp"
#include "turn/environment.hpp"
#include "turn/exit_code.hpp"
#include "turn/github.hpp"

namespace hold {
namespace {

Identity identify(const Request& request) {
  const Pid pid = os::own_pid();
  const std::string program = shorten(name_of(request.command[0]), limits::kLabelInFileName);
  return {.id = os::random_id(),
          .device = request.paths.device,
          .label = request.label.value_or(concat(program, "-", pid)),
          .command = recorded_command(request),
          .pid = pid,
          .enqueued = wall_now(),
          .version = HOLD_VERSION};
}

// A default label has our pid in it and never comes again, so it needs no note of its release.
std::optional<std::string> label_for_release_wait(const Request& request) {
  const bool wanted = request.is_script() || request.settings.release_wait > 0s;
  return wanted && request.program != Program::kKeeper ? request.label : std::nullopt;
}

}  // namespace

Words recorded_command(const Request& request) {
  if (!request.settings.record_command) return {request.command[0]};
  Words words;
  std::size_t room = limits::kRecordedCommand;
  for (const std::string& word : request.command) {
    words.push_back(shorten(word, room));
    if (word.size() >= room) break;
    room -= word.size() + 1;
  }
  return words;
}

Errand::Errand(const Requests& requests, std::size_t attempt)
    : who(identify(requests[0])), mark(os::new_mark(requests[0].paths.lock_directories().back())) {
  who.attempt = attempt;
  who.priority = requests[0].priority.name;
  for (const Request& request : requests) who.devices.push_back(request.paths.device);
}

Turn::Turn(const Errand& errand, const Request& request, os::Events& events, Narrator& narrator,
           Station& station)
    : Errand(errand),
      request(request),
      events(events),
      narrator(narrator),
      station(&station),
      gates(request.paths.device, request.settings, request.hardware,
            label_for_release_wait(request)),
      came_too_soon(gates.read_timers(station.queue.dir()).has_value()) {
  who.device = request.paths.device;
}

HeldText Turn::held_text() const {
  const Paths& paths = station->paths;
  HeldText text{.who = who,
                .host = os::host_name(),
                .boot = os::boot_id(),
                .pid_namespace = os::pid_namespace(),
                .queue = paths.queue,
                .token = paths.token,
                .private_token = paths.private_token,
                .keeper = request.program == Program::kKeeper,
                .lease = request.lease.has_value(),
                .spare = request.settings.spare,
                .marks = {mark},
                .limit = request.settings.time};
  text.cleanup = cleanup_command(text, request.settings).has_value();
  text.badges = request.lease ? request.lease->badges(who.id) : Words{badge_of(who.id)};
  if (request.lease) text.badges.push_back(reentry_badge_of(who.id));
  return text;
}

Record Turn::record_of(const Ending& ending) const {
  return {.who = who,
          .account = os::own_uid(),
          .user = os::own_account_name(),
          .ended = wall_now(),
          .waited = waited(),
          .outcome = outcome_of(ending),
          .exit_code = exit_for(ending, request).code,
          .signal = ending.payload.signal};
}

// A keeper's serving is not a hold, and is among them only if it is lost.
void Turn::save(const Record& record) const {
  const bool is_spell = request.program == Program::kKeeper && record.outcome != Outcome::kLost;
  const auto append = [&]() -> Result<> {
    if (!is_spell && station->history.is_current_in(station->queue.dir()))
      return station->history.append(record);
    const os::Dir queue = TRY(os::Dir::open_or_create(TRY(resolve_paths(request.where)).queue));
    return TRY(History::open(queue, is_spell ? kKeeperSpells : kHolds)).append(record);
  };
  if (const auto saved = append(); !saved && !is_spell)
    narrator.alarm("this hold is missing from the history: " + saved.error().message);
}

void Turn::trim_logs() const {
  constexpr Size kLogSize{32 * limits::kMiB};
  const os::Dir& queue = station->queue.dir();
  if (request.program == Program::kKeeper) kKeeperSpells.rotate_if_full(queue, kLogSize);
  kHolds.rotate_if_full(queue, request.settings.history_size);
  if (station->paths.log) kQueueLog.rotate_if_full(queue, kLogSize);
}

os::Command payload_of(const Request& request) {
  using Apart = os::Command::Apart;
  // Under the scripts and the keeper a `kill 0` must not reach the caller, nor Ctrl-C a server that
  // is to drain.
  const Apart apart = request.is_script() ? Apart::kInOwnGroup : Apart::kInOwnSession;
  return {.arguments = request.command,
          .environment = environment_without_queue(request),
          .empty_stdin = request.program != Program::kHold,
          .apart = request.program == Program::kHold ? Apart::kNot : apart};
}

void tell_caller(const Request& request, const Record& record, const Narrator& narrator) {
  const auto save = [&]() -> Result<> {
    TRY(os::require_answer(*request.result, 10s));
    return os::replace_file(*request.result, record.format());
  };
  if (const auto saved = request.result ? save() : Done{}; !saved)
    narrator.alarm("--result: " + saved.error().message);
  const bool has_a_step = request.program != Program::kKeeper && !(request.lease && record.started);
  if (has_a_step) github::tell_of_ending(record);
}

Reason held_by(const std::optional<Holder>& holder, const Station& station) {
  if (!holder) return {"held", "it is changing hands"};
  const auto token = station.token();
  return {concat("held ", holder->pid.value_or(Pid{}), " ", holder->limit / 1ms), "",
          concat("waiting for ", station.paths.token,
                 " (held by: ", token ? token->text.line : holder->describe(), ")"),
          holder};
}

bool has_room(const Request& request, const Station& station) {
  const std::vector<Holder> holders = station.holders();
  if (!request.takes_members()) return holders.empty() && !station.lock.is_held_by_another();
  const auto is_free = [&](const Member& member) {
    return std::ranges::none_of(
        holders, [&](const Holder& holder) { return holder.share.overlaps(member.share); });
  };
  return static_cast<std::size_t>(std::ranges::count_if(request.hardware.members, is_free)) >=
         request.hardware.count;
}

}  // namespace hold
