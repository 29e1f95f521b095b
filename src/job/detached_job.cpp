#include "job/detached_job.hpp"

#include "format/past_hold.hpp"
#include "job/take.hpp"
#include "os/log.hpp"
#include "os/system.hpp"
#include "queue/ticket.hpp"

namespace hold {

Result<> DetachedJob::begin() {
  lock_.emplace(TRY(context_.batch.lock_job(index_)));
  TRY(context_.batch.append(Journal::line(JobState::kQueued, context_.run, {index_}, wall_now())));
  record_.emplace(TRY(RecordCopy::open()));
  os::use_as_output(log_.emplace(TRY(context_.batch.open_log(index_, context_.run))).fd());
  return {};
}

// The line goes in once the words have been parsed, so that it is never an option or an assignment.
Result<Requests> DetachedJob::own_requests() {
  const Description& description = context_.description;
  Requests requests = TRY(context_.requests(description));
  for (Request& request : requests) {
    request.listener = this;
    request.is_detached = true;
    request.label = description.label;
    request.settings.with_parent = false;
    if (!description.is_sweep) continue;
    request.command = with_line(request.command, description.lines[index_]);
    request.assignments = with_line(request.assignments, description.lines[index_]);
  }
  return requests;
}

Result<> DetachedJob::hold(bool waits_for_room) {
  for (const Instant began = now();;) {
    const Result<Requests> requests = own_requests();
    const Result<Ending> ending =
        requests ? take_devices(*requests, context_.events) : requests.error();
    os::end_helpers();
    if (ending) {
      end(*ending, exit_for(*ending, requests->front()).code);
      // A short job costs less to run again than to sync.
      if (now() - began > 1s) best_effort(log_->sync()), context_.batch.sync();
      return {};
    }
    if (!ending.failed_with(kQueueIsFull) || !waits_for_room || has_had_ticket_) {
      if (!has_had_ticket_) return ending.error();
      end_without_hold(JobState::kFailed, kExitRefused, ending.error().message);
      return {};
    }
    if (interruption(context_.events.wait(now() + 250ms)) || is_called_off()) {
      note(JobState::kLost);
      return {};
    }
  }
}

// A signal that is no cancel comes mostly from a shutdown, and the job is then to be run again.
void DetachedJob::end(const Ending& ending, int exit_code) const {
  const std::string line = record_->line();
  const auto record = PastHold::parse(first_line(line));
  const bool is_cancelled =
      ending.cause == Ending::Cause::kTicketGone ||
      (record && contains("\n" + join(record->words("notes"), "\n"), "\ncancelled by "));
  JobState state = exit_code == 0 ? JobState::kDone : JobState::kFailed;
  if (outcome_of(ending) == Outcome::kCancelled)
    state = is_cancelled ? JobState::kCancelled : JobState::kLost;
  if (outcome_of(ending) == Outcome::kLost) state = JobState::kLost;
  note(state, ending.never_started() ? std::nullopt : std::optional(exit_code));
}

void DetachedJob::end_without_hold(JobState state, std::optional<int> exit_code,
                                   const std::string& why) {
  const Description& description = context_.description;
  os::say(why);
  note(state, exit_code);
  if (!record_) return;
  record_->recorded({.who = {.id = id_of(1),
                             .device = description.devices[0],
                             .label = description.label,
                             .command = description.is_sweep ? with_line(description.words,
                                                                         description.lines[index_])
                                                             : description.words,
                             .pid = os::own_pid(),
                             .enqueued = description.submitted,
                             .devices = description.devices,
                             .version = HOLD_VERSION},
                     .account = os::own_uid(),
                     .user = os::own_account_name(),
                     .ended = wall_now(),
                     .outcome = state == JobState::kFailed ? Outcome::kFailed : Outcome::kCancelled,
                     .exit_code = exit_code.value_or(kExitNeverStarted),
                     .notes = {why}});
}

void DetachedJob::notify() const {
  const auto command = context_.description.options.find("notify");
  if (command != context_.description.options.end() && record_ && !record_->line().empty())
    record_->notify(command->second, context_.events);
}

std::string DetachedJob::id_of(std::size_t attempt) const {
  return context_.batch.id_of(index_, context_.run) + (attempt > 1 ? concat("t", attempt) : "");
}

bool DetachedJob::is_called_off() const {
  context_.batch.read_journal();
  const JobRun& job = context_.batch.job(index_);
  return job.is_cancelled || job.run != context_.run;
}

// A cancel writes to the journal before it looks for tickets, and we look after taking ours.
bool DetachedJob::queued() {
  if (std::exchange(has_had_ticket_, true)) note(JobState::kQueued);
  tell_(JobState::kQueued);
  return !is_called_off();
}

// Before the command can do anything, so that a job that has run never counts as not started.
void DetachedJob::starting() {
  note(JobState::kRunning);
  tell_(JobState::kRunning);
}

void DetachedJob::note(JobState state, std::optional<int> exit_code) const {
  const Result<> noted =
      context_.batch.append(Journal::line(state, context_.run, {index_}, wall_now(), exit_code));
  if (!noted) os::say("the job may count as lost: " + noted.error().message);
}

}  // namespace hold
