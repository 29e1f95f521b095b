#include "turn/cleanup.hpp"

#include "base/escape.hpp"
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

CleanupResult run(const Turn& turn, const HeldText& after, std::span<const os::File> tags,
                  RunRules::Signals signals, RunObserver& observer) {
  const Settings& settings = turn.request.settings;
  const os::Command command{
      .arguments = {"/bin/sh", "-c", cleanup_command(after, settings).value_or("false")},
      .environment = environment_of_cleanup(after, turn.request),
      .empty_stdin = true,
      .empty_stdout = true,
      .own_session = true,
      .mark = turn.mark,
      .tags = tags};
  const RunRules rules{after.keeper ? settings.stop_time : settings.cleanup_time, settings.grace,
                       settings.survive_wait, signals, settings.spare};
  const RunResult result = supervise(command, turn.events, rules, observer);
  return {result, failure_of(result, its_name(after), rules.time)};
}

}  // namespace

const std::optional<std::string>& cleanup_command(const HeldText& after, const Settings& settings) {
  return after.keeper ? settings.stop : settings.cleanup;
}

CleanupResult run_cleanup(const Turn& turn, const Claim& claim, std::span<const os::File> tags,
                          RunObserver& observer) {
  return run(turn, claim.text(), tags, RunRules::Signals::kIgnored, observer);
}

Result<CleanupResult> retry_cleanup(const Turn& turn, const HeldText& earlier) {
  HeldText text = turn.held_text();
  text.who.id = os::random_id();
  text.who.label = kCleanupLabel;
  text.who.command = {};
  text.keeper = false;
  text.cleanup = false;  // the earlier record asks for that
  text.recorded = true;  // it is no hold
  Claim claim = TRY(Claim::prepare(turn.station->paths, turn.station->lock, text));
  std::vector<os::File> tags = TRY(claim.open_tags());
  if (!TRY(claim.stake(earlier.share)))
    return CleanupResult{{}, "its clean-up has not run, since a script took the token"};

  RunObserver nobody;
  const CleanupResult result = run(turn, earlier, tags, RunRules::Signals::kStopAll, nobody);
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
