#include "turn/watcher.hpp"

#include "base/escape.hpp"

namespace hold {

RunRules run_rules(const Request& request) {
  const Settings& settings = request.settings;
  return {.time = settings.time,
          .grace = settings.grace,
          .survive_wait = settings.survive_wait,
          .signals_end_tree = request.program != Program::kHold};
}

void RunReporter::ending_leftovers(const std::vector<os::Process>& processes) {
  note("ending what the command left running: " + os::describe(processes));
}

void RunReporter::killing(const std::vector<os::Process>& processes) {
  note(concat("killing what still runs ", format_duration(request_.settings.grace),
              " after TERM: ", os::describe(processes)));
}

void RunReporter::note(const std::string& text) {
  constexpr std::size_t kMostNotes = 20;
  if (notes_.size() == kMostNotes || is_among(text, notes_)) return;
  notes_.push_back(text);
  narrator_.notice(text);
}

void ClaimWatcher::started() {
  place_.holding();
  // A rehearsal while we are idle: the name is looked up and the code paged in before the release.
  turn_.record_of({Ending::Cause::kExited}).format();
}

bool ClaimWatcher::tick() {
  check_token();
  for (const std::string& path : claim_.repair())
    note(concat("made ", path, " again: it was deleted"));
  return place_.must_yield();
}

void ClaimWatcher::check_token() {
  if (claim_.has_token()) return;
  const auto other = turn_.station->token();
  note(concat("the token ", turn_.station->paths.token, " vanished during this hold",
              other ? concat(" and is now '", shorten(other->text.line, 200), "'") : "",
              "; a script may have used the device at the same time"));
}

}  // namespace hold
