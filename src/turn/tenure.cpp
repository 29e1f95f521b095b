#include "turn/tenure.hpp"

#include "os/spawn.hpp"
#include "os/system.hpp"
#include "turn/admission.hpp"
#include "turn/environment.hpp"
#include "turn/exit_code.hpp"
#include "turn/watcher.hpp"

namespace hold {
namespace {

using Cause = Ending::Cause;

HeldText held_text(const Turn& turn) {
  const Paths& paths = turn.station->paths;
  return {.who = turn.who,
          .boot = os::boot_id(),
          .pid_namespace = os::pid_namespace(),
          .queue = paths.queue,
          .token = paths.token,
          .private_token = paths.private_token,
          .keeper = turn.request.program == Program::kKeeper,
          .marks = {turn.mark}};
}

os::Command payload_command(const Turn& turn, const Claim& claim, const os::File& tag) {
  return {.arguments = turn.request.command,
          .environment = environment_inside(claim.text(), turn.request),
          .empty_stdin = turn.request.program != Program::kHold,
          .mark = turn.mark,
          .tag = &tag};
}

// The guardian's side.
class Holding {
 public:
  Holding(Turn& turn, Place& place, Claim& claim) : turn_(turn), place_(place), claim_(claim) {}

  Result<Ending> hold(os::Command& payload) {
    Admission admission(turn_, place_);
    if (const auto ending = TRY(admission.wait())) return give_up(*ending);
    if (!TRY(claim_.stake())) return Ending{Cause::kLookAgain};
    waited_ = turn_.waited();
    turn_.narrator.took(turn_.station->paths.token, waited_, admission.temperature());
    Recovery(turn_).read_out_note();

    payload.environment.push_back(token_variable(claim_.text()));
    ClaimWatcher watcher(turn_, claim_, place_);
    const RunResult run = supervise(payload, turn_.events, run_rules(turn_.request), watcher);
    watcher.check_token();
    record(run, watcher.notes());
    release(run);
    return run.ending;
  }

 private:
  // `hold` tidies up after a wait, unless it has been killed.
  Ending give_up(const Ending& ending) {
    if (ending.signal == SIGKILL) place_.leave();
    return ending;
  }

  // Before the release, so that the history has the order of the holds, and so that a kill at any
  // moment leaves either this record or the held record from which it is made.
  void record(const RunResult& run, const Words& notes) const {
    Record record = turn_.record_of(run.ending);
    record.started = claim_.text().started;
    record.ran = *record.waited - waited_;
    record.waited = waited_;
    record.usage = os::usage_of_children();
    record.notes = notes;
    turn_.narrator.exited(*record.exit_code, *record.ran);
    if (run.ending.cause == Cause::kLost) {
      record.exit_code.reset();
      record.notes.push_back(concat(os::program_name(), " (pid ", turn_.who.pid,
                                    ") was killed, so its command was too"));
      turn_.narrator.notice(record.notes.back());
    }
    if (!run.survivors.empty()) {
      record.notes.push_back(
          concat("could not end ", os::describe(run.survivors), "; the next hold waits for that"));
      turn_.narrator.alarm(record.notes.back());
    }
    turn_.save(record);
  }

  void release(const RunResult& run) {
    const Station& station = *turn_.station;
    turn_.gates.note_release(station.queue.dir());
    // A keeper's heat must not hold up the ticket that it yields to.
    const bool is_keeper = turn_.request.program == Program::kKeeper;
    if (const auto heat = is_keeper ? std::nullopt : turn_.gates.note_heat(station.queue.dir())) {
      turn_.narrator.notice(concat("ended at ", heat->celsius(), "C: no new claim starts for ",
                                   whole_seconds(turn_.request.settings.cooldown),
                                   "s (any label)"));
    }
    if (run.survivors.empty()) {
      claim_.withdraw();
    } else {
      Recovery(turn_).leave_note_of(run.survivors);
      claim_.abandon(run.survivors);
    }
    turn_.narrator.released(station.paths.token);
    place_.leave();
    station.lock.release();
    turn_.gates.forget_old_releases(station.queue.dir());
  }

  Turn& turn_;
  Place& place_;
  Claim& claim_;
  Duration waited_{};
};

}  // namespace

Result<Tenure> Tenure::begin(Turn& turn, Place& place) {
  const Station& station = *turn.station;
  Claim claim = TRY(Claim::prepare(station.paths, station.lock, held_text(turn)));
  const os::File tag = TRY(claim.open_tag());
  os::Command payload = payload_command(turn, claim, tag);
  Guardian guardian = TRY(Guardian::start(turn.events, [&] {
    Result<Ending> result = Holding(turn, place, claim).hold(payload);
    station.lock.release();  // if it never started; its parent may be stopped
    return result;
  }));
  return Tenure(turn, std::move(claim), std::move(guardian));
}

Result<Ending> Tenure::conclude(Result<Ending> result) {
  if (guardian_.has_died()) {
    turn_.narrator.alarm(
        concat("the hold is lost: ", result->reason, ", so its command was killed"));
    Recovery(turn_).clear_own_hold(*result);
    turn_.station->lock.release();
  }
  return result;
}

}  // namespace hold
