#include "claim/holder.hpp"

#include "base/escape.hpp"
#include "os/process.hpp"
#include "os/system.hpp"

namespace hold {

Holder Holder::of(const HeldRecord& record) {
  const Identity& who = record.text.who;
  const bool in_sight = record.text.pid_namespace == os::pid_namespace();
  const auto process = in_sight ? os::Process::find(who.pid) : std::nullopt;
  return {.id = who.id,
          .label = who.label,
          .pid = who.pid,
          .account = record.account(),
          .command = shell_words(who.command),
          .since = record.text.started.value_or(record.file.info().modified),
          .is_keeper = record.text.keeper,
          .is_stopped = process && process->is_stopped()};
}

Holder Holder::of(const FoundToken& token) {
  return {.id = std::nullopt,
          .label = token.text.label,
          .pid = token.text.pid,
          .account = token.info.owner,
          .command = std::nullopt,
          .since = token.info.modified,
          .is_keeper = token.text.is_old_keepers()};
}

std::optional<Holder> Holder::find(const Paths& paths, FoundToken::Rules rules) {
  for (const std::string& directory : paths.lock_directories()) {
    for (const HeldRecord& record : HeldRecord::all_in(Words{directory})) {
      if (record.has_owner()) return of(record);
    }
  }
  const auto dir = os::Dir::open(parent_of(paths.token) + "/.");
  const auto token = dir ? FoundToken::look(*dir, name_of(paths.token), rules) : std::nullopt;
  if (!token || token->state == FoundToken::State::kStale) return std::nullopt;
  return of(*token);
}

std::string Holder::describe() const {
  const std::string name = label.empty() ? "an unnamed holder" : quoted_label(label);
  return concat(name, " (", os::account_name(account), pid ? concat(", pid ", *pid) : "",
                is_stopped ? ", stopped" : "", ") for ",
                roughly(std::max<Duration>(wall_now() - since, 0s)));
}

}  // namespace hold
