#include "turn/cleanup.hpp"

#include "base/escape.hpp"
#include "turn/environment.hpp"

namespace hold {
namespace {

std::optional<std::string> failure_of(const RunResult& run, const Settings& settings) {
  if (!run.survivors.empty()) return "its clean-up left " + os::describe(run.survivors);
  if (run.ending.cause == Ending::Cause::kTimeLimit) {
    return concat("its clean-up took longer than ", format_duration(settings.cleanup_time));
  }
  if (run.ending.cause != Ending::Cause::kExited) return "its clean-up was interrupted";
  if (run.ending.payload.code != 0) return concat("its clean-up exited ", run.ending.payload.code);
  return std::nullopt;
}

}  // namespace

CleanupResult run_cleanup(const Turn& turn, const HeldText& hold, std::span<const os::File> tags,
                          RunRules::Signals signals, RunObserver& observer) {
  const Settings& settings = turn.request.settings;
  const os::Command command{.arguments = {"/bin/sh", "-c", settings.cleanup.value_or("false")},
                            .environment = environment_of_cleanup(hold, turn.request),
                            .empty_stdin = true,
                            .detached = true,
                            .mark = hold.marks.empty() ? turn.mark : hold.marks.front(),
                            .tags = tags};
  const RunRules rules{settings.cleanup_time, settings.grace, settings.survive_wait, signals,
                       settings.spare};
  const RunResult run = supervise(command, turn.events, rules, observer);
  return {run, failure_of(run, settings)};
}

std::optional<std::string> why_blocked(const Paths& paths) {
  for (const HeldRecord& record : HeldRecord::all_in(paths.lock_directories())) {
    if (!record.has_owner() && record.text.needs_cleanup()) return why_blocked(record.text);
  }
  return std::nullopt;
}

std::string why_blocked(const HeldText& hold) {
  return concat("blocked after ", quoted_label(hold.who.label), ": ",
                shorten(hold.blocked.value_or("its clean-up has not succeeded yet"), 400));
}

}  // namespace hold
