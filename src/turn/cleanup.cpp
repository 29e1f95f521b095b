#include "turn/cleanup.hpp"

#include "base/escape.hpp"
#include "os/mark.hpp"
#include "os/system.hpp"
#include "turn/environment.hpp"

namespace hold {
namespace {

std::string its_name(const HeldText& hold) {
  return hold.keeper ? "its stop command" : "its clean-up";
}

std::optional<std::string> failure_of(const RunResult& run, const std::string& name,
                                      Duration limit) {
  if (!run.survivors.empty()) return concat(name, " left ", os::describe(run.survivors));
  if (run.ending.cause == Ending::Cause::kTimeLimit)
    return concat(name, " took longer than ", format_duration(limit));
  if (run.ending.cause != Ending::Cause::kExited) return name + " was interrupted";
  if (run.ending.payload.code != 0) return concat(name, " exited ", run.ending.payload.code);
  return std::nullopt;
}

CleanupResult run(const Turn& turn, const HeldText& after, const Words& members,
                  const HeldText& under, std::span<const os::File> tags, RunRules::Signals signals,
                  RunObserver& observer) {
  const Settings& settings = turn.request.settings;
  os::Command command{
      .arguments = {"/bin/sh", "-c", cleanup_command(after, settings).value_or("false")},
      .environment = environment_of_cleanup(after, members, turn.request),
      .empty_stdin = true,
      .empty_stdout = true,
      .empty_stderr = os::stderr_has_no_reader(),  // a write would kill it, and block the device
      .apart = os::Command::Apart::kInOwnSession,
      .mark = under.marks[0]};
  for (const os::File& tag : tags) command.tags.push_back(tag.fd());
  const RunRules rules{after.keeper ? settings.stop_time : settings.cleanup_time,
                       settings.settle,
                       settings.grace,
                       settings.survive_wait,
                       signals,
                       settings.spare};
  const RunResult result = supervise(command, turn.events, rules, observer);
  return {result, failure_of(result, its_name(after), rules.time)};
}

}  // namespace

const std::optional<std::string>& cleanup_command(const HeldText& after, const Settings& settings) {
  return after.keeper ? settings.stop : settings.cleanup;
}

std::optional<Words> members_to_clean(const HeldText& after, const Request& request) {
  Words members;
  for (const Member& member : request.hardware.pool) {
    const std::string& id = member.share.members[0];
    if (after.share.is_whole() ? is_among(id, after.share.members)
                               : after.share.overlaps(member.share))
      members.push_back(id);
  }
  for (const std::string& id : request.hardware.missing) {
    if (is_among(id, after.share.members)) members.push_back(id);
  }
  return members.size() >= after.share.members.size() ? std::optional(members) : std::nullopt;
}

CleanupResult run_cleanup(const Turn& turn, const Claim& claim, std::span<const os::File> tags,
                          RunObserver& observer) {
  return run(turn, claim.text(), claim.text().share.members, claim.text(), tags,
             RunRules::Signals::kIgnored, observer);
}

Result<CleanupResult> retry_cleanup(const Turn& turn, const HeldText& earlier) {
  HeldText text = turn.held_text();
  text.who.id = os::random_id();
  text.who.label = kCleanupLabel;
  text.who.command = {};
  // What it leaves must not be taken for the command that we may go on to run on another member.
  text.marks = {os::new_mark(turn.station->paths.lock_directories().back())};
  text.badges = {};
  text.keeper = false;
  text.cleanup = false;  // the earlier record asks for that
  text.recorded = true;  // it is no hold
  Claim claim = TRY(Claim::prepare(turn.station->paths, turn.station->lock, text));
  std::vector<os::File> tags = TRY(claim.open_tags());
  if (!TRY(claim.stake(earlier.share)))
    return CleanupResult{{}, "its clean-up has not run, since a script took the token"};

  RunObserver nobody;
  const CleanupResult result =
      run(turn, earlier, members_to_clean(earlier, turn.request).value_or(Words{}), text, tags,
          RunRules::Signals::kStopAll, nobody);
  tags.clear();
  if (result.run.survivors.empty()) {
    claim.withdraw();
  } else {
    claim.abandon(result.run.survivors, "");
  }
  return result;
}

std::optional<std::string> why_blocked(const Paths& paths) {
  for (const HeldRecord& record : HeldRecord::lost_in(paths)) {
    if (record.text.needs_cleanup()) return why_blocked(record.text);
  }
  return std::nullopt;
}

std::string why_blocked(const HeldText& hold) {
  return concat("after ", quoted_label(hold.who.label), ", ",
                shorten(hold.blocked.value_or(its_name(hold) + " has not succeeded yet"), 400));
}

}  // namespace hold
