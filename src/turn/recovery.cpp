#include "turn/recovery.hpp"

#include "base/escape.hpp"
#include "os/mark.hpp"
#include "turn/elsewhere.hpp"

namespace hold {
namespace {

using State = FoundToken::State;

// A pid that we cannot see has no exit that we could be told of.
std::optional<Pid> watchable_pid(const FoundToken& token) {
  const bool names_its_holder = token.state == State::kHeld && !token.locked && token.text.pid;
  return names_its_holder && os::Process::find(*token.text.pid) ? token.text.pid : std::nullopt;
}

}  // namespace

Result<std::optional<Obstacle>> Recovery::clear_the_way() {
  if (auto obstacle = TRY(clear_lost_holds())) return obstacle;
  return another_owner();
}

Result<std::optional<Obstacle>> Recovery::clear_lost_holds() {
  return lost_holds_.clear([this] { return another_owner(); });
}

std::optional<Obstacle> Recovery::another_owner() {
  if (auto obstacle = clear_token()) return obstacle;
  if (auto obstacle = holder_elsewhere()) return obstacle;
  return holder_of_deleted_lock();
}

std::optional<Obstacle> Recovery::clear_token() {
  const auto token = station_.token();
  // With a member's lock in hand, a locked token is that of another member's holder.
  if (!token || (token->locked && !lost_holds_.share().is_whole())) return std::nullopt;
  const std::string& path = station_.paths.token;
  const bool names_us =
      !token->locked && token->state == State::kHeld && token->text.pid == turn_.who.pid;
  if (token->state != State::kStale && !names_us) {
    Obstacle obstacle{.reason = held_by(Holder::of(*token), station_),
                      .recheck = token->state == State::kUnwritten ? 250ms : 1s,
                      .ends_with = watchable_pid(*token),
                      .ends_with_token = true};
    if (token->state == State::kUnknown) {
      obstacle.reason.needs_a_person = true;
      obstacle.reason.text +=
          "; whether it lives cannot be told from here, so if it does not, remove " + path;
    }
    return obstacle;
  }

  // What another member's lost hold has left keeps back only that member.
  const auto is_its_record = [&](const HeldRecord& record) {
    return record.text.token_line == token->text.line;
  };
  const bool has_record = !lost_holds_.share().is_whole() &&
                          std::ranges::any_of(HeldRecord::lost_in(station_.paths), is_its_record);
  if (auto obstacle = has_record ? std::nullopt : sweep_.after(*token)) return obstacle;
  if (auto removed = station_.lock.token_dir().remove(name_of(path), token->info.inode); !removed) {
    return Obstacle{.reason = {.key = "stale token",
                               .text = "the token is stale, but we " + removed.error().message,
                               .needs_a_person = true},
                    .ends_with_token = true};
  }
  const auto& pid = token->text.pid;
  const std::string text =
      concat("dropped stale token (", pid ? concat("holder pid ", *pid, " gone") : "no pid",
             "): ", token->text.line.empty() ? "it was empty" : shorten(token->text.line, 200));
  turn_.narrator.tell(pid ? Verbosity::kVerbose : Verbosity::kNormal, text, text);
  return std::nullopt;
}

std::optional<Obstacle> Recovery::holder_elsewhere() const {
  const auto looked = find_holder_elsewhere(station_.paths, turn_.request.settings);
  if (!looked) {
    return Obstacle{.reason = {"home", looked.error().message + ", and an old token may be there"},
                    .recheck = kGatePoll,
                    .is_own_gate = true};
  }
  const std::optional<HolderElsewhere>& found = *looked;
  if (!found) return std::nullopt;
  return Obstacle{.reason = {"held " + found->through, concat("held by ", found->holder.describe(),
                                                              ", through ", found->through)},
                  .recheck = 100ms};
}

// If the lock file and the record were deleted under a holder, only its payload's mark shows it.
std::optional<Obstacle> Recovery::holder_of_deleted_lock() const {
  if (!station_.lock.is_new()) return std::nullopt;
  const auto payload = find_guarded_payload(os::new_mark(station_.paths.lock_directories().back()));
  if (!payload) {
    station_.lock.vouch();
    return std::nullopt;
  }
  return Obstacle{
      .reason = {concat("held ", payload->pid),
                 concat("held for ", os::describe({*payload}), ", whose lock file was deleted")},
      .recheck = 250ms,
      .ends_with = payload->pid};
}

}  // namespace hold
