#include "turn/recovery.hpp"

#include "base/escape.hpp"
#include "base/limits.hpp"
#include "os/system.hpp"
#include "turn/exit_code.hpp"
#include "turn/refusal.hpp"

namespace hold {
namespace {

using State = FoundToken::State;

constexpr const char* kSurvivorsNote = ".gpu-hold-survivors";
constexpr Duration kTimeToDie = 2s;

Record lost_record(const HeldRecord& held) {
  const auto& started = held.text.started;
  return {.who = held.text.who,
          .user = os::account_name(held.account()),
          .started = started,
          .ended = wall_now(),
          .waited = started
                        ? std::optional(std::max<Duration>(*started - held.text.who.enqueued, 0s))
                        : std::nullopt};
}

// A pid that we cannot see has no exit that we could be told of.
std::optional<Pid> watchable_pid(const FoundToken& token) {
  const bool names_its_holder = token.state == State::kHeld && !token.locked && token.text.pid;
  return names_its_holder && os::Process::find(*token.text.pid) ? token.text.pid : std::nullopt;
}

}  // namespace

Result<std::optional<Obstacle>> Recovery::clear_the_way() {
  if (auto obstacle = TRY(clear_records())) return obstacle;
  if (auto obstacle = TRY(clear_token())) return obstacle;
  return token_in_a_home();
}

Result<std::optional<Obstacle>> Recovery::clear_records() {
  for (const auto& site : station_.lock.sites()) {
    for (const HeldRecord& record : HeldRecord::all_in(site.dir)) {
      // Its lock file was deleted, or it is in the last moments of giving up.
      if (record.has_owner()) {
        return {Obstacle{.reason = held_by(Holder::of(record), station_), .recheck = 50ms}};
      }
      const std::string whose = concat("the lost hold '", shorten(record.text.who.label, 200), "'");
      if (auto obstacle = obstacle_of(survivors_.of(record), whose)) return obstacle;
      TRY(close(record, site.dir));
    }
  }
  return {std::nullopt};
}

Result<> Recovery::close(const HeldRecord& record, const os::Dir& dir) const {
  const HeldText& text = record.text;
  // Its pid may be alive, as another process's or in another namespace; the line proves whose it
  // is.
  if (const auto token = station_.token();
      token && text.started && token->text.line == text.token_line) {
    TRY(station_.lock.token_dir().remove(name_of(station_.paths.token), token->info.inode));
    turn_.narrator.detail("dropped stale token (its hold was lost): " + token->text.line);
  }
  // A hold from another queue is recorded there, from the copy beside its own token.
  const bool of_this_queue =
      &dir == &station_.lock.sites().front().dir || text.token == station_.paths.token;
  if (of_this_queue && !text.keeper && !text.who.id.empty()) {
    best_effort(station_.history.append_unless_present(lost_record(record)));
  }
  // If it stays (a sticky directory), the next holder finds no survivors either.
  best_effort(dir.remove(name_of(record.file.path())));
  return {};
}

Result<std::optional<Obstacle>> Recovery::clear_token() {
  const auto token = station_.token();
  if (!token) return {std::nullopt};
  const bool names_us =
      !token->locked && token->state == State::kHeld && token->text.pid == turn_.who.pid;
  if (token->state != State::kStale && !names_us) {
    Obstacle obstacle{.reason = held_by(Holder::of(*token), station_),
                      .recheck = token->state == State::kUnwritten ? 250ms : 1s,
                      .ends_with = watchable_pid(*token),
                      .ends_with_token = true};
    if (token->state == State::kUnknown) {
      obstacle.reason.text +=
          concat("; whether it lives cannot be told from here, so if it does not, remove ",
                 station_.paths.token);
    }
    return {obstacle};
  }
  if (auto obstacle = obstacle_of(survivors_.of(*token), "a script that was killed"))
    return obstacle;
  if (auto removed =
          station_.lock.token_dir().remove(name_of(station_.paths.token), token->info.inode);
      !removed) {
    return {
        Obstacle{.reason = {"stale token", "the token is stale, but we " + removed.error().message},
                 .ends_with_token = true}};
  }
  turn_.narrator.detail(
      concat("dropped stale token (",
             token->text.pid ? concat("holder pid ", *token->text.pid, " gone") : "no pid",
             "): ", shorten(token->text.line, 200)));
  return {std::nullopt};
}

// Whoever has not yet moved to the shared queue. It is not ours to reap.
std::optional<Obstacle> Recovery::token_in_a_home() const {
  for (const std::string& home : homes_to_check(station_.paths, turn_.request.settings)) {
    const std::string path = token_in_home(home, station_.paths.device);
    const auto token = FoundToken::look(path, {station_.token_rules.grace, true});
    if (!token || token->state == State::kStale) continue;
    return Obstacle{.reason = {"held " + path, concat("held by ", Holder::of(*token).describe(),
                                                      ", through ", path)},
                    .recheck = 250ms,
                    .ends_with = watchable_pid(*token)};
  }
  return std::nullopt;
}

std::optional<Obstacle> Recovery::obstacle_of(const Remains& remains, std::string_view whose) {
  if (!remains.any()) return std::nullopt;
  std::vector<os::Process> news = remains.killed;
  std::erase_if(news, [&](const os::Process& process) { return process.is_among(reported_); });
  if (!news.empty())
    turn_.narrator.notice(concat("killed what ", whose, " left running: ", os::describe(news)));
  reported_ = remains.killed;

  if (!remains.killed.empty()) {
    return Obstacle{.reason = {"dying", concat(whose, " left ", os::describe(remains.killed),
                                               ", killed but not yet gone")},
                    .recheck = 250ms,
                    .ends_with = remains.killed.back().pid,
                    .overtime = kTimeToDie,
                    .is_fleeting = true};
  }
  if (remains.unseen) {
    return Obstacle{
        .reason = {"unseen", concat(whose,
                                    " may have left a process that cannot be seen from here; "
                                    "its account or root can end it by taking a hold")},
        .recheck = 250ms};
  }
  return Obstacle{.reason = {concat("survivor ", remains.out_of_reach.front().pid),
                             concat(whose, " left ", os::describe(remains.out_of_reach),
                                    ", which this hold may not kill; end it, or wait for it")},
                  .ends_with = remains.out_of_reach.front().pid};
}

void Recovery::clear_own_hold(const Ending& ending) {
  Record record = turn_.record_of(ending);
  record.outcome = Outcome::kLost;
  record.notes = {ending.reason};
  std::vector<std::pair<HeldRecord, const os::Dir*>> own;
  for (const auto& site : station_.lock.sites()) {
    for (HeldRecord& held : HeldRecord::all_in(site.dir)) {
      if (held.text.who.id == turn_.who.id) own.emplace_back(std::move(held), &site.dir);
    }
  }
  if (!own.empty()) {
    record.started = own.front().first.text.started;
    record.waited = lost_record(own.front().first).waited;
  }
  if (turn_.request.program != Program::kKeeper)
    best_effort(station_.history.append_unless_present(record));
  // Whatever stays is recovered by the next holder.
  if (own.empty() || ending.cause == Ending::Cause::kSurvivors ||
      survivors_.of(own.front().first).any())
    return;
  for (const auto& [held, dir] : own) best_effort(close(held, *dir));
}

void Recovery::leave_note_of(const std::vector<os::Process>& survivors) const {
  std::string lines;
  for (const os::Process& process : survivors) {
    lines += concat("pid=", process.pid, " start=", process.start_ticks,
                    " cmd=", one_line(process.name), "\n");
  }
  best_effort(station_.queue.dir().replace(kSurvivorsNote, lines));
}

void Recovery::read_out_note() const {
  const os::Dir& queue = station_.queue.dir();
  const auto info = queue.info(kSurvivorsNote);
  if (!info || info->size == 0) return;
  const std::string note = queue.read(kSurvivorsNote, limits::kKiB).value_or("");
  const auto lines = split(note, '\n');
  if (lines.empty()) return;
  turn_.narrator.notice("previous holder left processes that it could not kill: " +
                        join(Words(lines.begin(), lines.end()), "; "));
  best_effort(queue.replace(kSurvivorsNote, ""));
}

}  // namespace hold
