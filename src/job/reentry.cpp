#include "job/reentry.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "claim/leftovers.hpp"
#include "format/fields.hpp"
#include "job/nesting.hpp"
#include "os/mark.hpp"
#include "request/environment.hpp"

namespace hold {
namespace {

Cards cards_asked_for(const OuterHold& outer, const Request& request, Words& members) {
  Cards cards;
  for (const Member& member : request.hardware.members) {
    if (cards.size() == request.hardware.count || !outer.share.overlaps(member.share)) continue;
    cards.push_back(member.card);
    members.push_back(member.share.members[0]);
  }
  return cards;
}

std::vector<HeldRecord> records_of(const Paths& paths, const std::string& id) {
  std::vector<HeldRecord> records = HeldRecord::all_in(paths.lock_directories());
  std::erase_if(records, [&](const HeldRecord& record) { return record.text.who.id != id; });
  return records;
}

bool has_line(const HeldRecord& record, const std::string& line) {
  return contains(record.file.read(limits::kHeldRecord).value_or(""), "\n" + line);
}

// Version 0.2 shows that it has reentered a lease only by the payload's byte.
bool is_reentered_by_older_build(const HeldRecord& record) {
  const Words env_markers{reentry_marker_of(record.text.who.id)};
  return record.has_payload() &&
         std::ranges::any_of(os::Process::all_pids().value_or({}), [&](Pid pid) {
           const auto process = os::Process::find(pid);
           return process && process->is_a_wrapper() &&
                  !os::has_any_in_environment(pid, env_markers) &&
                  process->shares_lock(record.file.inode(), kPayloadByte.first);
         });
}

}  // namespace

Result<> Reentry::add(const OuterHold& outer, const Request& request) {
  // One that names no members has all of the outer hold's, and its mask.
  Words members;
  const Cards cards = request.settings.member.empty() || request.is_added
                          ? Cards{}
                          : cards_asked_for(outer, request, members);
  if (const std::string entry = members_entry(request.paths.device, members);
      !cards.empty() && !is_among(entry, masks_)) {
    std::ranges::copy(members, std::back_inserter(members_));
    masks_.push_back(entry);
    if (!request.keeps_mask)
      std::ranges::move(request.hardware.mask(cards, request.settings), std::back_inserter(masks_));
  }
  if (!outer.is_lease) return {};

  os::File file =
      TRY(TRY(os::Dir::open(parent_of(*outer.record))).open_to_read(name_of(*outer.record)));
  if (file.info().size > limits::kHeldRecord - limits::kStateFile)
    return Error{"REFUSED: this lease has been reentered as often as it can be; acquire another"};
  HeldText text = HeldText::parse(TRY(file.read(limits::kHeldRecord)));
  os::File inherited_fd = TRY(file.reopen_to_read());
  const bool takes_turns =
      outer.is_slurms && !request.reenter && !request.hardware.is_pool() && !os::own_mark();
  leases_.push_back({{std::move(file), std::move(text)}, std::move(inherited_fd), takes_turns});
  return {};
}

// On all or on none.
bool Reentry::try_for_turn() const {
  const auto is_ours = [](const LeaseRecord& one) {
    return !one.takes_turns || os::try_flock(one.record.file);
  };
  if (std::ranges::all_of(leases_, is_ours)) return true;
  for (const LeaseRecord& one : leases_) os::end_flock(one.record.file);
  return false;
}

std::optional<Ending> Reentry::await_turn(const Request& request, ProgressLog& log,
                                          os::Events& events) const {
  const Blocker blocker = HeldInJob{};
  std::optional<Ending> ending;
  for (const Instant arrived = now(); !ending && !try_for_turn() && require_leases();) {
    if (now() >= after(arrived, request.settings.wait)) {
      log.gave_up(request.paths.device, now() - arrived, describe(blocker), "none", "the job's");
      return Ending{Ending::Cause::kGaveUp};
    }
    log.waiting(1, blocker);
    ending =
        interruption(events.wait(std::min(now() + blocker.effect().recheck, log.still_waiting())));
  }
  log.stop_waiting();
  return ending;
}

void Reentry::add_masks(Words& environment) const {
  add_members(environment, members_, masks_);
}

void Reentry::make_findable(os::Command& command) const {
  for (const LeaseRecord& one : leases_) {
    command.inherited_fds.push_back(one.inherited_fd.fd());
    add_members(command.environment, {}, {reentry_marker_of(one.record.text.who.id)});
  }
}

// A lease says that it is ending before it looks for our lock, and we look after locking.
Result<> Reentry::join(Mark mark, const Words& spare) const {
  for (const LeaseRecord& one : leases_) {
    TRY(os::try_lock(one.record.file, kReentryByte, os::Lock::kShared));
    TRY(os::try_lock(one.inherited_fd, kPayloadByte, os::Lock::kShared));
  }
  if (auto live = require_leases(); !live) {
    leave(false);
    return live;
  }
  for (const LeaseRecord& one : leases_) {
    const HeldRecord& record = one.record;
    Words news = spare;
    std::erase_if(news, [&](const std::string& name) { return is_among(name, record.text.spare); });
    append_to_record(record.file.path(), HeldText::mark_line(mark) + fields("spare", news));
  }
  return {};
}

Result<> Reentry::require_leases() const {
  for (const LeaseRecord& one : leases_) {
    const HeldRecord& record = one.record;
    if (!record.has_owner() || has_line(record, HeldText::ending_line()))
      return Error{concat("REFUSED: the lease on ", record.text.who.device,
                          " around this hold has ended; acquire another")};
  }
  return {};
}

void Reentry::apply_time_limit(Ending& ending) const {
  for (const LeaseRecord& one : leases_) {
    if (ending.cause == Ending::Cause::kCancelled &&
        has_line(one.record, HeldText::timed_out_line()))
      ending.cause = Ending::Cause::kTimeLimit;
  }
}

void Reentry::leave(bool has_survivors) const {
  for (const LeaseRecord& one : leases_) {
    if (!has_survivors) os::unlock(one.inherited_fd, kPayloadByte);
    os::unlock(one.record.file, kReentryByte);
  }
}

std::vector<os::Process> end_reentries(const Paths& paths, const std::string& lease,
                                       Duration timeout, const ProgressLog& log) {
  for (const HeldRecord& record : records_of(paths, lease)) {
    while (record.is_reentered() || is_reentered_by_older_build(record)) os::await_child(5ms);
  }
  const Instant limit = after(now(), timeout);
  for (HeldRecord& record : records_of(paths, lease)) {
    record.text.env_markers = {reentry_marker_of(lease)};  // the others are the sweep's
    LeftoverFinder survivors;
    Leftovers leftovers = survivors.kill(record);
    if (!leftovers.killed.empty())
      log.notice("killed what a hold under the lease left running: " +
                 os::describe(leftovers.killed));
    for (; leftovers.any(); leftovers = survivors.kill(record)) {
      std::ranges::copy(leftovers.out_of_reach, std::back_inserter(leftovers.killed));
      if (now() >= limit && !leftovers.killed.empty()) return leftovers.killed;
      os::await_child(20ms);
    }
  }
  return {};
}

}  // namespace hold
