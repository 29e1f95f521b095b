#include "schedule/place.hpp"

#include <algorithm>

namespace hold {
namespace {

const Blocker& blocker_of(const MemberView& member) {
  return member.gates.blocker ? *member.gates.blocker : *member.state.blocker;
}

// Adds up why members cannot be had.
class MemberCount {
 public:
  void add(const MemberView& member) {
    const Effect effect = blocker_of(member).effect();
    // A keeper would yield, so a job is the better example, and best one that has passed us.
    if (!effect.is_in_use && !unusable_) unusable_ = &member;
    const auto* held = blocker_of(member).as<Held>();
    if (effect.is_in_use &&
        (!used_ || (!effect.may_be_keepers && with_jobs_ == 0) || (held && held->holder.passed)))
      used_ = &member;
    ++taken_;
    in_use_ += effect.is_in_use ? 1 : 0;
    with_jobs_ += effect.is_in_use && !effect.may_be_keepers ? 1 : 0;
    with_keepers_ += effect.may_be_keepers ? 1 : 0;
    preemptible_ += effect.is_preemptible ? 1 : 0;
    for_operator_ += effect.needs_operator ? 1 : 0;
    soon_free_ += effect.extra_wait > 0s ? 1 : 0;
    all_.recheck = std::min(all_.recheck, effect.recheck);
    all_.extra_wait = std::max(all_.extra_wait, effect.extra_wait);
    all_.is_transient = all_.is_transient && effect.is_transient;
    if (effect.refusal) all_.refusal = effect.refusal;
  }

  Blocker blocker(std::size_t free, const Need& need) const {
    const std::size_t needed = need.count;
    if (const MemberView* only = used_ ? used_ : unusable_; only && only->share.is_whole())
      return blocker_of(*only);
    TooFewMembers shortage{needed, free, taken_, {}, all_, need.closeness == Closeness::kLinked};
    for (const MemberView* member : {unusable_, used_}) {
      if (member)
        shortage.examples.push_back(
            {member->share.members[0], std::make_shared<Blocker>(blocker_of(*member))});
    }
    Effect& effect = shortage.combined;
    effect.is_in_use = free + in_use_ >= needed;
    effect.lets_others_pass = !effect.is_in_use;
    effect.needs_operator = free + taken_ - for_operator_ < needed;
    effect.may_be_keepers =
        free + preemptible_ < needed && free + preemptible_ + with_keepers_ >= needed;
    if (effect.lets_others_pass) effect.recheck = std::min(effect.recheck, kGatePoll);
    if (free + soon_free_ < needed) effect.extra_wait = 0s;
    return shortage;
  }

 private:
  const MemberView* unusable_ = nullptr;
  const MemberView* used_ = nullptr;
  Effect all_{.recheck = 500ms, .wake = Effect::Wake::kAtRecordChange, .is_transient = true};
  std::size_t taken_ = 0;
  std::size_t in_use_ = 0;
  std::size_t with_jobs_ = 0;
  std::size_t with_keepers_ = 0;
  std::size_t preemptible_ = 0;
  std::size_t for_operator_ = 0;
  std::size_t soon_free_ = 0;
};

std::vector<Neighbour> neighbours(const Indices& members, const DeviceView& view) {
  std::vector<Neighbour> all;
  for (const std::size_t index : members)
    all.push_back({view.members[index].share.members[0], &view.members[index].locality});
  return all;
}

// How many of them could serve together.
std::size_t usable(const Indices& free, const Need& need, const DeviceView& view) {
  return need.closeness == Closeness::kLinked ? largest_linked_group(neighbours(free, view))
                                              : free.size();
}

Start best_of(Indices free, const Need& need, const DeviceView& view) {
  if (need.closeness == Closeness::kAny) {
    free.resize(need.count);
    return {free};
  }
  Start start;
  for (const std::size_t at : closest_among(neighbours(free, view), need.count))
    start.members.push_back(free[at]);
  return start;
}

Step choose_members(const Need& need, const DeviceView& view) {
  Indices free;
  Indices last_resorts;
  MemberCount taken;
  bool has_gated = false;
  std::optional<std::size_t> unread;
  for (std::size_t at = 0; at < (need.among.empty() ? view.members.size() : need.among.size());
       ++at) {
    const std::size_t index = need.among.empty() ? at : need.among[at];
    const MemberView& member = view.members[index];
    if (!member.state.is_made) return Probe{Probe::What::kMember, index};
    if (!member.state.blocker) {
      (member.state.is_last_resort ? last_resorts : free).push_back(index);
      if (free.size() == need.count && need.closeness == Closeness::kAny) return Start{free};
      continue;
    }
    taken.add(member);
    // Whoever has just locked it may be passing us, and must not find our gate open meanwhile.
    const auto* change = member.state.blocker->as<ChangingHands>();
    if (change && !change->is_expected && !member.share.is_whole() && !member.gates.is_made)
      return Probe{Probe::What::kCards, index};
    has_gated = has_gated || blocker_of(member).as<Gated>();
    if (member.state.blocker->as<Held>() && !member.gates.is_made) unread = index;
  }
  for (auto next = last_resorts.begin();; free.push_back(*next++)) {
    if (usable(free, need, view) >= need.count) return best_of(free, need, view);
    if (next == last_resorts.end()) break;
  }
  // A gate keeps a free member from us. If it would do so for those in use too, others may pass.
  if (has_gated && unread) return Probe{Probe::What::kCards, *unread};
  return taken.blocker(usable(free, need, view), need);
}

}  // namespace

Reading& Probe::in(DeviceView& view) const {
  if (what == What::kMember) return view.members[member].state;
  if (what == What::kCards) return view.members[member].gates;
  return what == What::kTimers ? view.timers : view.gates;
}

Step place(const Need& need, const DeviceView& view) {
  if (view.closed) return *view.closed;
  Step step = choose_members(need, view);
  const auto* blocker = std::get_if<Blocker>(&step);
  // Nobody may pass one that waits for an outsider, so a gate of its own comes first.
  if (std::holds_alternative<Start>(step) || (blocker && blocker->as<Outsider>())) {
    if (!view.gates.is_made) return Probe{Probe::What::kGates};
    if (view.gates.blocker) return *view.gates.blocker;
  }
  // The keeper need not yield while a timer would keep us back all the same.
  if (blocker && blocker->effect().may_be_keepers) {
    if (!view.timers.is_made) return Probe{Probe::What::kTimers};
    if (view.timers.blocker) return *view.timers.blocker;
  }
  return step;
}

std::variant<Start, Blocker> place_by_what_is_known(const Need& need, DeviceView& view) {
  for (;;) {
    Step step = place(need, view);
    if (auto* start = std::get_if<Start>(&step)) return std::move(*start);
    if (auto* blocker = std::get_if<Blocker>(&step)) return std::move(*blocker);
    std::get<Probe>(step).in(view).is_made = true;
  }
}

// Whoever has the whole device deals with lost holds itself. A clean-up can take long, and others
// could start meanwhile, so it runs only if we lack members.
RecoveryStep recovery_for(const Blocker& blocker, bool has_ended_processes) {
  const auto* held = blocker.as<Held>();
  const auto* busy = blocker.as<ChangingHands>();
  if (blocker.as<Paused>() || (held && held->holder.share.is_whole()) ||
      (busy && (busy->is_expected || !busy->lock.empty())))
    return RecoveryStep::kNone;
  if (!has_ended_processes) return RecoveryStep::kEndProcesses;
  return blocker.as<CleanupFailed>() || blocker.as<TooFewMembers>() ? RecoveryStep::kCleanUp
                                                                    : RecoveryStep::kNone;
}

// A job comes before a keeper, which would yield. A failed clean-up counts also during a try at it.
std::optional<Blocker> Occupancy::blocker_of(const Share& share) const {
  const Held* held = nullptr;
  for (const Held& one : holders) {
    if (one.holder.share.overlaps(share) && (held == nullptr || held->holder.is_keeper))
      held = &one;
  }
  const auto is_deferred = [&](const BlockedShare& one) {
    return one.blocker.as<CleanupDeferred>() && one.share.overlaps(share);
  };
  const auto deferred = static_cast<std::size_t>(std::ranges::count_if(blocked, is_deferred));
  std::optional<Blocker> unless_held;
  for (const BlockedShare& one : blocked) {
    if (!one.share.overlaps(share)) continue;
    if (is_deferred(one) && share.is_shared()) {
      if (deferred >= CleanupDeferred::kMost) return one.blocker;
      continue;
    }
    const bool says_less =
        one.blocker.as<BeingRecovered>() || one.blocker.as<LostHold>() || is_deferred(one);
    if (!says_less || held == nullptr || held->holder.label == kCleanupLabel) return one.blocker;
    unless_held = one.blocker;
  }
  if (held == nullptr) return std::nullopt;
  Held found = *held;
  if (share.is_shared()) found.vram_left = vram_left_on(share);
  const bool fits = found.vram_left && *found.vram_left >= share.vram;
  return fits ? unless_held : found;
}

std::optional<Size> Occupancy::vram_left_on(const Share& member) const {
  std::optional<Size> left;
  for (const Held& one : holders) {
    const Share& other = one.holder.share;
    if (!other.overlaps(member)) continue;
    if (!other.is_shared()) return std::nullopt;
    left = left.value_or(member.capacity) - other.vram;
  }
  return left;
}

}  // namespace hold
