#include "turn/lost_holds.hpp"

#include <algorithm>
#include "base/escape.hpp"
#include "claim/pool_token.hpp"
#include "os/system.hpp"
#include "turn/cleanup.hpp"
#include "turn/refusal.hpp"

namespace hold {
namespace {

using Cause = Ending::Cause;

Obstacle blocked(const std::string& key, const std::string& why, Duration recheck) {
  return {.reason = {.key = "blocked " + key, .text = "blocked " + why, .needs_a_person = true},
          .recheck = recheck};
}

bool has_same_cleanup(const HeldText& a, const HeldText& b) {
  return a.keeper == b.keeper && a.share.members == b.share.members;
}

Obstacle ends_wait(Ending ending) {
  return {.reason = {}, .ends_wait = std::move(ending)};
}

}  // namespace

Record lost_record(const HeldText& hold, Uid account) {
  Record record{.who = hold.who,
                .account = account,
                .user = os::account_name(account),
                .started = hold.started,
                .ended = wall_now(),
                .members = hold.share.members};
  if (hold.started) record.waited = std::max<Duration>(*hold.started - hold.who.enqueued, 0s);
  return record;
}

Result<std::optional<Obstacle>> LostHolds::clear(
    const std::function<std::optional<Obstacle>()>& another_owner) {
  const std::vector<Found> all = TRY(find());
  for (const Found& found : all) {
    // Its lock file was deleted, or it is in the last moments of being killed.
    if (found.record.has_owner()) {
      return {Obstacle{.reason = held_by(Holder::of(found.record), station_), .recheck = 50ms}};
    }
    const bool is_copy_of_first = &found != &all.front() && !found.record.has_payload() &&
                                  found.record.text.format() == all.front().record.text.format();
    if (auto obstacle = is_copy_of_first ? std::nullopt : sweep_.after(found.record, rules_.force))
      return obstacle;
  }
  for (const Found& found : all) settle(found);

  const auto dirty = std::ranges::find_if(
      all, [](const Found& found) { return found.record.text.needs_cleanup(); });
  const bool must_clean = dirty != all.end() && !rules_.force;
  if (must_clean && is_cleanup_put_off_) return {blocked("", why_blocked(dirty->record.text), 1s)};
  if (must_clean) {
    if (auto obstacle = another_owner()) return obstacle;
    if (auto obstacle = TRY(clean_up_after(dirty->record.text))) return obstacle;
  }

  // One that stays, in a sticky directory, is cleared again by the next holder.
  bool all_removed = true;
  for (const Found& found : all) {
    const HeldText& hold = found.record.text;
    if (must_clean && hold.needs_cleanup() && !has_same_cleanup(hold, dirty->record.text))
      continue;  // the next look runs that one's
    all_removed = found.dir->remove(name_of(found.record.file.path())) && all_removed;
  }
  // A new guardian runs our payload, so that the clean-up's usage is not counted as the payload's.
  if (must_clean && all_removed) return {ends_wait({Cause::kLookAgain})};
  return {std::nullopt};
}

Result<std::vector<LostHolds::Found>> LostHolds::find() const {
  std::vector<Found> all;
  for (const auto& site : station_.lock.sites()) {
    for (HeldRecord& record : TRY(HeldRecord::all_in(site.dir))) {
      if (record.text.share.overlaps(rules_.share) &&
          (!rules_.only_id || record.text.who.id == rules_.only_id))
        all.push_back({std::move(record), &site.dir});
    }
  }
  return all;
}

// Drops its token, and writes its history.
void LostHolds::settle(const Found& found) {
  const HeldText& hold = found.record.text;
  const std::string& path = found.record.file.path();
  if (is_among(path, settled_)) return;

  // Its pid may be alive, as another process's or in another namespace. The line proves whose it
  // is.
  const auto token = station_.token();
  if (token && !token->locked && hold.started && token->text.line == hold.token_line) {
    best_effort(station_.lock.token_dir().remove(name_of(station_.paths.token), token->info.inode));
    turn_.narrator.detail("dropped stale token (its hold was lost): " +
                          shorten(token->text.line, 200));
  }

  if (!hold.share.is_whole())
    best_effort(
        station_.lock.token_dir().remove(PoolToken::spare_name(station_.paths, hold.who.id)));
  if (hold.who.id.empty()) {
    turn_.narrator.notice(concat(
        "dropping ", path,
        ": it is damaged and names no hold, as when the box has restarted after a power cut"));
  } else if (!hold.recorded && belongs_in_our_history(found)) {
    Record record = lost_record(hold, found.record.account());
    record.notes = {hold.is_from_another_boot() ? "the machine was restarted"
                                                : "it was killed together with its guardian"};
    best_effort(station_.record_lost(record));  // a full disk must not block
    const auto file = hold.needs_cleanup() ? found.dir->open_to_append(name_of(path)) : Error{};
    if (file)
      best_effort(
          file->write(HeldText::recorded_line() + HeldText::swept_line()));  // it may stay for long
    if (hold.pid_namespace != os::pid_namespace() && !hold.is_from_another_boot() &&
        os::is_guest_in(station_.paths.fleet)) {
      turn_.narrator.notice(
          concat("the hold ", quoted_label(hold.who.label),
                 " was lost in another pid namespace; nothing has its descriptors open any more, "
                 "which is all that can be seen from here"));
    }
  }
  settled_.push_back(path);
}

// A hold from another queue is recorded there, from the copy beside its own token. But nobody looks
// in a home any more once the queue is shared.
bool LostHolds::belongs_in_our_history(const Found& found) const {
  const Paths& paths = station_.paths;
  const std::string& token = found.record.text.token;
  return found.dir == &station_.lock.sites().front().dir || token == paths.token ||
         is_among(parent_of(token), homes_to_check(paths, turn_.request.settings));
}

Result<std::optional<Obstacle>> LostHolds::clean_up_after(const HeldText& hold) {
  const std::string force = concat("`hold resume ", station_.paths.device, " --force`");
  if (!cleanup_command(hold, turn_.request.settings)) {
    const char* why =
        hold.keeper ? "; this config has no stop command to try, so leave that to its keeper, or"
                    : "; this config has no cleanup command to try, so";
    return {
        blocked("", concat(why_blocked(hold), why, " check the device and run ", force), 250ms)};
  }
  if (!hold.keeper && !members_to_clean(hold, turn_.request)) {
    return {blocked(
        "",
        concat(why_blocked(hold), "; this config lacks its members (",
               shorten(join(hold.share.members, ","), 200),
               "), so leave that to one that has them, or check the device and run ", force),
        250ms)};
  }
  if (now() >= next_cleanup_) {
    const auto [run, failure] = TRY(retry_cleanup(turn_, hold));
    if (run.ending.cause == Cause::kLost) return {ends_wait({Cause::kAbandoned})};
    if (run.ending.cause == Cause::kCancelled)
      return {ends_wait({.cause = Cause::kInterrupted, .signal = run.ending.signal})};
    if (!failure) {
      turn_.narrator.notice(
          concat("the clean-up after ", quoted_label(hold.who.label), " has succeeded"));
      return {std::nullopt};
    }
    last_failure_ = *failure;
    next_cleanup_ = now() + back_off_.next();
  }
  HeldText latest = hold;
  latest.blocked = last_failure_;
  return {blocked(last_failure_,
                  concat(why_blocked(latest), "; the first in line tries it again, and ", force,
                         " goes on without it"),
                  std::min<Duration>(next_cleanup_ - now(), 1s))};
}

}  // namespace hold
