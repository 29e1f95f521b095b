#include "admin/commands.hpp"
#include "admin/tickets.hpp"
#include "base/escape.hpp"
#include "base/limits.hpp"
#include "claim/held_record.hpp"
#include "history/reader.hpp"
#include "notify/github.hpp"
#include "observe/occupancy.hpp"
#include "os/log.hpp"
#include "settings/devices.hpp"

namespace hold {
namespace {

Result<> end_lease(const Target& target) {
  if (!target.entry().text.lease)
    return Error{concat(target.describe(), " is no lease; `hold cancel` ends it")};
  const auto owner = owner_of(target.entry());
  TRY(target.end_with(TicketText::released_line()));
  const auto is_gone = [&] {
    const auto dir = os::Dir::open(target.copies.back().paths.queue);
    return owner ? !owner->still_lives()
                 : !dir || !Entry::inspect(*dir, target.copies.back().entry.name, false).is_live();
  };
  if (!poll_until(is_gone)) os::say("waiting for the lease's processes and its clean-up to end");
  while (!poll_until(is_gone)) {
  }
  return {};
}

bool report_block(const std::string& id, const Paths& paths) {
  for (const HeldRecord& record : HeldRecord::lost_in(paths)) {
    if (record.text.who.id != id || !record.text.blocked) continue;
    os::say(
        concat(paths.device, " is blocked ", why_blocked(cleanup_needed_by(record.text, paths))));
    return true;
  }
  return false;
}

// A lease may have had no stderr to tell of it. One that `was_ending` may have ended by our
// release.
bool report_early_end(const std::string& id, const Paths& paths, bool was_ending) {
  const auto queue = os::Dir::open(paths.queue);
  if (!queue) return false;
  HistoryReader reader = HistoryReader::last_bytes(*queue, limits::kMiB);
  while (const auto past = reader.next()) {
    const std::string outcome = past->text("id") == id ? past->text("outcome") : "ok";
    if (outcome == "ok" || (was_ending && (outcome == "failed" || outcome == "cancelled")))
      continue;
    Words why = past->words("notes");
    why.insert(why.begin(), outcome);
    const std::string text = concat("the lease on ", paths.device, " had ended at ",
                                    past->text("ended"), ": ", shorten(join(why, "; "), 1000));
    os::say(text);
    github::tell_of_trouble(text);
    return true;
  }
  return false;
}

}  // namespace

Result<Exit> release_lease(const std::string& word, const Config& config) {
  const Words devices = known_devices(config);
  const auto target = Target::find(word, devices, config, "release");
  if (!target && !target.failed_with(ENOENT)) return target.error();
  if (target) TRY(end_lease(*target));
  const std::string& id = target ? target->entry().text.id : word;
  bool has_reported = false;
  for (const std::string& device : devices) {
    const Paths paths = TRY(resolve_paths({device}));
    has_reported = has_reported || report_early_end(id, paths, static_cast<bool>(target));
    if (report_block(id, paths)) return Exit{kExitHoldFailed};
  }
  return has_reported || target ? Result<Exit>(Exit{}) : target.error();
}

}  // namespace hold
