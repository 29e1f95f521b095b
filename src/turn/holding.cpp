#include "turn/holding.hpp"

#include "os/system.hpp"
#include "supervise/service.hpp"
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

Result<> Holding::prepare() {
  const Request& request = turn_.request;
  tags_ = TRY(claim_.open_tags());
  payload_ = {
      .arguments = request.command,
      .environment = environment_inside(claim_.text(), request),
      .empty_stdin = request.program != Program::kHold,
      // A server's `kill 0` must not reach its keeper, nor Ctrl-C a server that is to drain.
      .own_session = request.program == Program::kKeeper,
      .mark = turn_.mark,
      .tags = tags_};
  return {};
}

Result<Ending> Holding::hold() {
  Admission admission(turn_, place_);
  if (const auto ending = TRY(admission.wait())) {
    if (ending->cause == Cause::kAbandoned) place_.leave();  // `hold` is not there to do it
    return *ending;
  }
  if (!TRY(claim_.stake())) return Ending{Cause::kLookAgain};
  const Duration waited = turn_.waited();
  turn_.narrator.took(turn_.station->paths.token, waited, admission.temperature());
  read_out_note(turn_.station->queue.dir(), turn_.narrator);

  payload_.environment.push_back(token_variable(claim_.text()));
  const bool is_service = claim_.text().keeper && claim_.text().cleanup;
  const RunRules rules = run_rules(turn_.request);
  RunResult run = is_service ? supervise_service(payload_, turn_.events, rules, watcher_,
                                                 [this] { clean_up(); })
                             : supervise(payload_, turn_.events, rules, watcher_);
  Record record = record_of(run, waited);
  // With survivors, the clean-up falls to whoever sees them gone.
  if (claim_.text().cleanup && !is_service && run.survivors.empty()) clean_up();
  const std::optional<std::string> blocked = judge_cleanup(run);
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

void Holding::clean_up() {
  FileKeeper keeper(watcher_);
  cleanup_ = run_cleanup(turn_, claim_, tags_, keeper);
}

// Returns why the device is blocked.
std::optional<std::string> Holding::judge_cleanup(RunResult& run) {
  if (!cleanup_ || !cleanup_->failure) return std::nullopt;
  run.ending.cleanup_failed = true;
  std::ranges::copy(cleanup_->run.survivors, std::back_inserter(run.survivors));
  const std::string& device = turn_.station->paths.device;
  const std::string before =
      claim_.text().keeper ? "" : concat("the command exited ", run.ending.payload.code, ", but ");
  watcher_.note(concat(before, *cleanup_->failure, ", so ", device,
                       " is blocked until it succeeds; `hold resume ", device, "` tries it again"),
                Verbosity::kQuiet);
  return cleanup_->failure;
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
