#include "turn/holding.hpp"

#include <iterator>
#include <tuple>

#include "base/escape.hpp"
#include "device/masks.hpp"
#include "os/system.hpp"
#include "supervise/lease.hpp"
#include "supervise/service.hpp"
#include "turn/admission.hpp"
#include "turn/cleanup.hpp"
#include "turn/environment.hpp"
#include "turn/exit_code.hpp"
#include "turn/lease.hpp"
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

Stakes stakes_of(const Legs& legs, std::vector<Claim>& claims) {
  Stakes stakes;
  for (const Leg& leg : legs) stakes.push_back({leg.turn, leg.place, claims[stakes.size()]});
  return stakes;
}

}  // namespace

Holding::Holding(const Legs& legs, std::vector<Claim>& claims)
    : legs_(legs), stakes_(stakes_of(legs, claims)), first_(legs[0].turn), watcher_(stakes_) {}

Result<> Holding::prepare() {
  payload_ = payload_of(first_.request);
  payload_.mark = first_.mark;
  for (auto stake = stakes_.rbegin(); stake != stakes_.rend(); ++stake)
    add_hold(payload_.environment, stake->claim.text());
  if (!first_.request.lease) TRY(open_tags());
  for (const os::File& tag : tags_) payload_.tags.push_back(tag.fd());
  first_.reentry->add_masks(payload_.environment);
  if (!first_.request.lease) first_.reentry->tag(payload_);
  return {};
}

Result<> Holding::open_tags() {
  for (const Stake& stake : stakes_)
    std::ranges::move(TRY(stake.claim.open_tags()), std::back_inserter(tags_));
  return {};
}

Result<Ending> Holding::hold() {
  Admission admission(legs_);
  Result<std::optional<Ending>> admitted = admission.wait();
  for (const Leg& leg : legs_) leg.turn.narrator.stop_waiting();
  if (const auto ending = TRY(std::move(admitted))) {
    if (ending->cause != Cause::kAbandoned) return *ending;
    for (const Leg& leg : legs_) leg.place.leave();  // `hold` is not there to do it
    return *ending;
  }
  TRY(first_.reentry->join(first_.mark, first_.request.settings.spare));
  if (const Result<bool> staked = stake_claims(admission); !staked || !*staked) {
    first_.reentry->leave(false);
    return staked ? Result<Ending>(Ending{Cause::kLookAgain}) : staked.error();
  }
  const Duration waited = first_.waited();
  RunResult run = run_payload();
  first_.reentry->blame_time_limit(run.ending);
  Record record = record_of(run, waited);
  // With survivors, the clean-up falls to whoever sees them gone.
  if (run.survivors.empty()) clean_up();
  const bool was_ended_by_us =
      run.ending.cause != Cause::kLost && run.ending.cause != Cause::kSurvivors;
  if (watcher_.last_look_finds_fault() && was_ended_by_us) run.ending.cause = Cause::kFault;
  first_.narrator.exited(exit_for(run.ending, first_.request).code, *record.ran);
  judge_cleanup(run);
  save(record, run);
  first_.reentry->leave(!run.survivors.empty());
  for (const Stake& stake : stakes_) release(stake, run);
  for (const Stake& stake : stakes_) stake.turn.trim_logs();
  tell_caller(first_.request, record, first_.narrator);
  return run.ending;
}

Result<bool> Holding::stake_claims(const Admission& admission) {
  for (auto stake = stakes_.begin(); stake != stakes_.end(); ++stake) {
    stake->grant = admission.grant_of(stake->turn);
    Result<bool> staked = stake->claim.stake(stake->grant.share);
    if (staked && *staked) continue;
    while (stake != stakes_.begin()) (--stake)->claim.withdraw();
    return staked;
  }
  return true;
}

void Holding::add_grants() {
  Words members;
  Words masks;
  for (auto stake = stakes_.rbegin(); stake != stakes_.rend(); ++stake)
    add_token(payload_.environment, stake->claim.text());
  for (const Stake& stake : stakes_) {
    const auto& [request, grant] = std::tie(stake.turn.request, stake.grant);
    if (grant.share.members.empty()) continue;
    std::ranges::copy(grant.share.members, std::back_inserter(members));
    masks.push_back(members_entry(request.paths.device, grant.share.members));
    const Words mask =
        request.keeps_mask ? Words{} : request.hardware.mask(grant.cards, request.settings);
    const auto replaced =
        request.settings.member.empty() ? replaced_by(mask, payload_.environment) : std::nullopt;
    if (replaced) {
      stake.turn.narrator.notice(concat("the inherited ", shorten(*replaced, 80), " gives way to ",
                                        mask[0], "; --member asks for particular cards"));
    }
    std::ranges::copy(mask, std::back_inserter(masks));
  }
  add_members(payload_.environment, members, masks);
}

RunResult Holding::run_payload() {
  for (Stake& stake : stakes_) {
    const auto& [request, grant] = std::tie(stake.turn.request, stake.grant);
    stake.turn.narrator.took(stake.turn.station->paths.token, first_.waited(), grant.temperature);
    read_out_note(stake.turn.station->queue.dir(), stake.turn.narrator);
    stake.watchdogs.emplace(request.paths.device, request.settings, request.hardware, grant.cards);
    if (request.program != Program::kKeeper && !request.lease) stake.sampler.emplace(grant.cards);
  }
  add_grants();
  const HeldText& held = stakes_[0].claim.text();
  const RunRules rules = run_rules(first_.request);
  if (first_.request.lease) return hold_lease(rules);
  if (!held.keeper || !held.cleanup) return supervise(payload_, first_.events, rules, watcher_);
  return supervise_service(payload_, first_.events, rules, watcher_, [this] { clean_up(); });
}

// A lease's tags are those of the holds that have reentered it.
RunResult Holding::hold_lease(const RunRules& rules) {
  add_lease(payload_.environment, first_.who.id);
  watcher_.started();
  const auto grant = [this] {
    return answer_acquirer(first_.request, payload_.environment, first_.events);
  };
  const Lease& lease = *first_.request.lease;
  const Lessee lessee{lease.pid, lease.badges(first_.who.id), lease.subshells, lease.witness,
                      lease.input};
  RunResult run = supervise_lease(first_.events, rules, watcher_, lessee, grant);
  for (const Stake& stake : stakes_) {
    std::ranges::copy(end_reentries(stake.turn.station->paths, first_.who.id, rules.survive_wait,
                                    first_.narrator),
                      std::back_inserter(run.survivors));
  }
  if (!run.survivors.empty()) run.ending.cause = Cause::kSurvivors;
  best_effort(open_tags());  // the clean-up also has our mark
  return run;
}

Record Holding::record_of(const RunResult& run, Duration waited) {
  Record record = first_.record_of(run.ending);
  record.started = stakes_[0].claim.text().started;
  record.ran = first_.waited() - waited;
  record.waited = waited;
  if (!first_.request.lease) record.usage = os::usage_of_children();
  record.device_usage = {0s, 0.0};
  for (Stake& stake : stakes_) {
    std::ranges::copy(stake.grant.share.members, std::back_inserter(record.members));
    if (!stake.sampler) continue;
    record.device_usage.add(stake.sampler->finish());
    if (const auto& complaint = stake.sampler->complaint())
      stake.turn.narrator.complain(*complaint);
  }
  if (!stakes_[0].sampler) record.device_usage = {};
  return record;
}

// A keeper has one stop command for all its devices.
void Holding::clean_up() {
  FileKeeper keeper(watcher_);
  for (Stake& stake : stakes_) stake.watchdogs->stop_sensing();
  for (Stake& stake : stakes_) {
    if (!stake.claim.text().cleanup || stake.cleanup) continue;
    os::reap_helpers(200ms);  // they may have a GPU open that it is to reset
    const bool has_run = stake.claim.text().keeper && stakes_[0].cleanup;
    stake.cleanup =
        has_run ? stakes_[0].cleanup : run_cleanup(stake.turn, stake.claim, tags_, keeper);
  }
}

void Holding::judge_cleanup(RunResult& run) {
  for (const Stake& stake : stakes_) {
    if (!stake.blocked()) continue;
    run.ending.cleanup_failed = true;
    std::ranges::copy(stake.cleanup->run.survivors, std::back_inserter(run.survivors));
    const std::string& device = stake.turn.station->paths.device;
    const std::string what = stake.grant.share.is_whole()
                                 ? device
                                 : concat(device, " ", join(stake.grant.share.members, ","));
    const std::string before =
        stake.claim.text().keeper
            ? ""
            : concat("the command exited ", run.ending.payload.code, ", but ");
    watcher_.note(
        concat(before, *stake.blocked(), ", so ", what,
               " is blocked until it succeeds; `hold resume ", device, "` tries it again"),
        Verbosity::kQuiet);
  }
}

// Before the release, so that the history has the order of the holds, and so that a kill at any
// moment leaves either this record or the held record from which it is made.
void Holding::save(Record& record, const RunResult& run) {
  record.outcome = outcome_of(run.ending);
  record.exit_code = exit_for(run.ending, first_.request).code;
  if (run.ending.cause == Cause::kLost) {
    record.exit_code.reset();
    watcher_.note(concat(os::program_name(), " (pid ", first_.who.pid,
                         ") was killed, so its command was too"));
  }
  for (const Stake& stake : stakes_) {
    watcher_.check_token(stake);
    for (const std::string& complaint : stake.turn.narrator.complaints())
      watcher_.keep_note(complaint);
    std::ranges::copy(stake.watchdogs->faults(), std::back_inserter(record.faults));
  }
  if (!record.faults.empty() && record.outcome != Outcome::kFault)
    watcher_.note("the kernel logged a fault of the device: " + record.faults[0]);
  record.notes = watcher_.notes();
  if (!run.survivors.empty()) {
    record.notes.push_back(
        concat("could not end ", os::describe(run.survivors), "; the next hold waits for that"));
    first_.narrator.alarm(record.notes.back());
  }
  for (const Stake& stake : stakes_) stake.turn.save(record);
}

void Holding::release(const Stake& stake, const RunResult& run) {
  const Turn& turn = stake.turn;
  const os::Dir& queue = turn.station->queue.dir();
  turn.gates.note_release(queue);
  // A keeper's heat must not hold up the ticket that it yields to.
  const bool is_keeper = turn.request.program == Program::kKeeper;
  if (const auto heat = is_keeper ? std::nullopt : turn.gates.note_heat(queue, stake.grant.cards)) {
    turn.narrator.notice(concat("ended at ", heat->celsius(), "C: no new claim starts for ",
                                whole_seconds(turn.request.settings.cooldown), "s (any label)"));
  }
  const std::optional<std::string> blocked = stake.blocked();
  if (run.survivors.empty() && !blocked) {
    stake.claim.withdraw();
  } else {
    if (!run.survivors.empty()) leave_note_of(run.survivors, queue);
    stake.claim.repair();  // the records are the block
    tags_.clear();         // or we would pass for a survivor
    stake.claim.abandon(run.survivors, HeldText::recorded_line() +
                                           (run.survivors.empty() ? HeldText::swept_line() : "") +
                                           (blocked ? HeldText::blocked_line(*blocked) : ""));
  }
  turn.narrator.released(turn.station->paths.token);
  stake.place.leave();
  turn.station->lock.release();
  turn.gates.forget_old_releases(queue);
}

}  // namespace hold
