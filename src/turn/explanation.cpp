#include "turn/explanation.hpp"

#include "base/escape.hpp"
#include "claim/pause.hpp"
#include "format/fields.hpp"
#include "os/mounts.hpp"
#include "turn/cleanup.hpp"
#include "turn/pool.hpp"

namespace hold {
namespace {

Reason behind(const Entry& ticket) {
  std::string text =
      "behind " + quoted_label(ticket.text.label.empty() ? ticket.name : ticket.text.label);
  if (ticket.text.pid) text += concat(" (pid ", *ticket.text.pid, ")");
  if (!ticket.locked)
    text += ticket.file ? ", a script, which looks at the queue every few seconds"
                        : ", a ticket that this account cannot read";
  if (ticket.state == Entry::State::kGated)
    text += concat(", which cannot start yet (", ticket.text.gate, ")");
  return {"behind " + ticket.name, text};
}

// The holders' tickets, and any junk, are at the front, though a class may have put waiters before
// them. The rest are taken to be waiters.
std::size_t position_behind(std::span<const std::string> ahead, const Queue& queue,
                            const std::vector<Holder>& holders) {
  constexpr std::size_t kFurthestHolder = 64;
  auto unseen = std::ranges::count(holders, false, &Holder::is_keeper);
  std::size_t position = ahead.size() + 1;
  for (std::size_t index = 0; index < ahead.size(); ++index) {
    const Entry entry = queue.inspect(ahead[index]);
    const bool holds =
        entry.state == Entry::State::kHolding ||
        (entry.text.pid && std::ranges::count(holders, entry.text.pid, &Holder::pid) > 0);
    if (holds) --unseen;
    if (holds || !entry.is_live()) {
      --position;
    } else if (unseen <= 0 || index >= kFurthestHolder) {
      break;
    }
  }
  return position;
}

}  // namespace

Explanation explain_wait(const Station& station, const Request& request, const Words& ahead,
                         const Standing& standing) {
  const std::vector<Holder> holders = station.holders();
  const bool has_one_holder = !holders.empty() && holders[0].share.is_whole();
  Reason reason = has_one_holder ? held_by(holders[0], station) : behind(*standing.blocker);
  if (!holders.empty() && !has_one_holder)
    reason.text +=
        concat("; in use by ", holders[0].describe(),
               holders.size() > 1 ? concat(", and by ", holders.size() - 1, " more") : "");
  const bool may_be_blocked =
      !request.takes_members() && (holders.empty() || holders[0].label == kCleanupLabel);
  if (const auto lack = lacks_sound_members(request, station.paths)) {
    reason.text += "; " + lack->text;
    reason.needs_a_person = true;
  } else if (const auto blocked = may_be_blocked ? why_blocked(station.paths) : std::nullopt) {
    reason.text += "; blocked " + *blocked;
    reason.needs_a_person = true;
  }
  if (holders.empty() && os::has_no_space(station.paths.queue)) {
    reason.key += " full";
    reason.text += "; " + full_disk(station.paths);
  }
  if (const auto pause = Pause::find(station.lock)) {
    reason.key = "paused " + pause->reason;
    reason.text += "; " + pause->describe();
    reason.scripts_text.clear();
    reason.is_pause = true;
    reason.needs_a_person = true;
  }
  if (standing.blocker->text.version > kFormatVersion)
    reason.text += "; the ticket ahead is from a newer hold, and is respected";
  return {position_behind(std::span(ahead).first(standing.ahead), station.queue, holders), reason};
}

std::string full_disk(const Paths& paths) {
  return concat("the disk of ", paths.queue, " is full; free some space there");
}

}  // namespace hold
