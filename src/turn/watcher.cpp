#include "turn/watcher.hpp"

#include "base/escape.hpp"
#include "os/system.hpp"

namespace hold {

RunRules run_rules(const Request& request) {
  const Settings& settings = request.settings;
  return {.time = settings.time,
          .grace = settings.grace,
          .survive_wait = settings.survive_wait,
          .signals = request.program == Program::kHold ? RunRules::Signals::kPassedOn
                                                       : RunRules::Signals::kEndTheTree,
          .spare = settings.spare};
}

// Only now, so that the payload stays in the caller's process group and on its terminal.
void RunReporter::started() {
  os::leave_session();
}

void RunReporter::dismissed() {
  if (request_.program != Program::kKeeper)
    note("the calling process has ended, so the command is ended too");
}

// A shell takes its terminal back only when its own child stops, and that is `hold`.
void RunReporter::payload_is_stopped(bool is_stopped) {
  if (!is_stopped && stopped_hold_) std::exchange(stopped_hold_, std::nullopt)->signal(SIGCONT);
  if (!is_stopped || request_.program == Program::kKeeper) return;
  const auto hold = os::Process::find(narrator_.pid());
  if (!hold || hold->pid != os::parent_pid() || !hold->is_in_foreground || hold->is_stopped())
    return;
  hold->signal(SIGTSTP);
  stopped_hold_ = hold;
}

void RunReporter::spared(const std::vector<os::Process>& processes) {
  note("spared " + os::describe(processes), Verbosity::kVerbose);
}

void RunReporter::ending_leftovers(const std::vector<os::Process>& processes) {
  note("ending what the command left running: " + os::describe(processes));
}

void RunReporter::killing(const std::vector<os::Process>& processes) {
  note(concat("killing what still runs ", format_duration(request_.settings.grace),
              " after TERM: ", os::describe(processes)));
}

void RunReporter::note(const std::string& text, Verbosity from) {
  constexpr std::size_t kMostNotes = 20;
  if (notes_.size() == kMostNotes || is_among(text, notes_)) return;
  notes_.push_back(text);
  narrator_.tell(from, text, text);
}

void ClaimWatcher::started() {
  RunReporter::started();
  place_.holding();
  // A rehearsal while we are idle: the name is looked up and the code paged in before the release.
  turn_.record_of({Ending::Cause::kExited}).format();
}

bool ClaimWatcher::tick() {
  keep_files();
  return place_.must_yield();
}

void ClaimWatcher::keep_files() {
  check_token();
  for (const std::string& path : claim_.repair())
    note(concat("made ", path, " again: it was deleted"));
}

void ClaimWatcher::check_token() {
  if (claim_.has_token()) return;
  const auto other = turn_.station->token();
  note(concat("the token ", turn_.station->paths.token, " vanished during this hold",
              other ? " and is now " + quoted_label(other->text.line) : "",
              "; a script may have used the device at the same time"));
}

}  // namespace hold
