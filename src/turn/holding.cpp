#include "turn/holding.hpp"

#include "os/system.hpp"
#include "turn/admission.hpp"
#include "turn/cleanup.hpp"
#include "turn/environment.hpp"
#include "turn/exit_code.hpp"
#include "turn/survivors_note.hpp"

namespace hold {
namespace {

using Cause = Ending::Cause;

struct FileKeeper final : RunObserver {
  explicit FileKeeper(ClaimWatcher& watcher) : watcher(watcher) {}
  bool tick() override {
    watcher.keep_files();
    return false;
  }

  ClaimWatcher& watcher;
};

}  // namespace

Result<Ending> Holding::hold() {
  const Request& request = turn_.request;
  tags_ = TRY(claim_.open_tags());
  os::Command payload{.arguments = request.command,
                      .environment = environment_inside(claim_.text(), request),
                      .empty_stdin = request.program != Program::kHold,
                      .mark = turn_.mark,
                      .tags = tags_};

  Admission admission(turn_, place_);
  if (const auto ending = TRY(admission.wait())) {
    if (ending->cause == Cause::kAbandoned) place_.leave();  // `hold` is not there to do it
    return *ending;
  }
  if (!TRY(claim_.stake())) return Ending{Cause::kLookAgain};
  const Duration waited = turn_.waited();
  turn_.narrator.took(turn_.station->paths.token, waited, admission.temperature());
  read_out_note(turn_.station->queue.dir(), turn_.narrator);

  payload.environment.push_back(token_variable(claim_.text()));
  RunResult run = supervise(payload, turn_.events, run_rules(request), watcher_);
  Record record = record_of(run, waited);
  const std::optional<std::string> blocked = clean_up(run);
  save(std::move(record), run);
  release(run, blocked);
  return run.ending;
}

Record Holding::record_of(const RunResult& run, Duration waited) const {
  Record record = turn_.record_of(run.ending);
  record.started = claim_.text().started;
  record.ran = turn_.waited() - waited;
  record.waited = waited;
  record.usage = os::usage_of_children();
  turn_.narrator.exited(exit_for(run.ending, turn_.request).code, *record.ran);
  return record;
}

// Returns why the device is blocked. With survivors, the clean-up falls to whoever sees them gone.
std::optional<std::string> Holding::clean_up(RunResult& run) {
  if (!claim_.text().cleanup || !run.survivors.empty()) return std::nullopt;
  FileKeeper keeper(watcher_);
  CleanupResult cleanup = run_cleanup(turn_, claim_, tags_, keeper);
  if (!cleanup.failure) return std::nullopt;
  run.ending.cleanup_failed = true;
  run.survivors = std::move(cleanup.run.survivors);
  const std::string& device = turn_.station->paths.device;
  watcher_.note(
      concat("the command exited ", run.ending.payload.code, ", but ", *cleanup.failure, ", so ",
             device, " is blocked until it succeeds; `hold resume ", device, "` tries it again"),
      Verbosity::kQuiet);
  return cleanup.failure;
}

// Before the release, so that the history has the order of the holds, and so that a kill at any
// moment leaves either this record or the held record from which it is made.
void Holding::save(Record record, const RunResult& run) {
  watcher_.check_token();
  record.outcome = outcome_of(run.ending);
  record.exit_code = exit_for(run.ending, turn_.request).code;
  if (run.ending.cause == Cause::kLost) {
    record.exit_code.reset();
    watcher_.note(concat(os::program_name(), " (pid ", turn_.who.pid,
                         ") was killed, so its command was too"));
  }
  record.notes = watcher_.notes();
  if (!run.survivors.empty()) {
    record.notes.push_back(
        concat("could not end ", os::describe(run.survivors), "; the next hold waits for that"));
    turn_.narrator.alarm(record.notes.back());
  }
  turn_.save(record);
}

void Holding::release(const RunResult& run, const std::optional<std::string>& blocked) {
  const Station& station = *turn_.station;
  const os::Dir& queue = station.queue.dir();
  turn_.gates.note_release(queue);
  // A keeper's heat must not hold up the ticket that it yields to.
  const bool is_keeper = turn_.request.program == Program::kKeeper;
  if (const auto heat = is_keeper ? std::nullopt : turn_.gates.note_heat(queue)) {
    turn_.narrator.notice(concat("ended at ", heat->celsius(), "C: no new claim starts for ",
                                 whole_seconds(turn_.request.settings.cooldown), "s (any label)"));
  }

  if (run.survivors.empty() && !blocked) {
    claim_.withdraw();
  } else {
    if (!run.survivors.empty()) leave_note_of(run.survivors, queue);
    claim_.repair();  // the records are the block
    tags_.clear();    // or we would pass for a survivor
    claim_.abandon(run.survivors,
                   HeldText::recorded_line() + (blocked ? HeldText::blocked_line(*blocked) : ""));
  }
  turn_.narrator.released(station.paths.token);
  place_.leave();
  station.lock.release();
  turn_.gates.forget_old_releases(queue);
}

}  // namespace hold
