#pragma once

#include <variant>

#include "schedule/blocker.hpp"
#include "schedule/locality.hpp"

// Whether the first in line may start, and on which members. A device that is no pool is a pool of
// one member, whose share is the whole device; so is a pool, for a hold that locks all of it.
namespace hold {

struct Need {
  std::size_t count = 1;
  Indices among{};  // in the order of handing out; none for any member
  Closeness closeness = Closeness::kAny;
};

// Some take a lock or a driver's time, so each is made only when it would change the answer.
struct Reading {
  bool is_made = false;
  std::optional<Blocker> blocker{};
  bool is_last_resort = false;  // an outsider is at work on it, or its driver does not answer
};

struct MemberView {
  Share share;
  Reading state{};
  Reading gates{};  // of its cards, while it is in use
  Locality locality{};
};

struct DeviceView {
  std::vector<MemberView> members{};
  std::optional<Blocker> closed{};  // to everybody, as by a pause or a script's token
  Reading timers{};                 // the gates that only time opens
  Reading gates{};                  // all that are not a member's
};

struct Start {
  Indices members;
};
struct Probe {
  enum class What { kMember, kCards, kTimers, kGates };

  Reading& in(DeviceView& view) const;

  What what;
  std::size_t member = 0;
};
using Step = std::variant<Start, Probe, Blocker>;

Step place(const Need& need, const DeviceView& view);

// The same for those who read nothing more: what is not read yet is taken to be clear.
std::variant<Start, Blocker> place_by_what_is_known(const Need& need, DeviceView& view);

// What the first in line does about lost holds, when `blocker` keeps it back.
enum class RecoveryStep {
  kNone,
  kEndProcesses,  // while other members serve, nobody should wait for a broken one's clean-up
  kCleanUp,
  kForce,  // an operator's: no clean-up, and no waiting for what is not proved to be there
};
RecoveryStep recovery_for(const Blocker& blocker, bool has_ended_processes);

struct BlockedShare {
  Share share;
  Blocker blocker;
};

// Who has which members, and which a lost hold has left unfit.
struct Occupancy {
  // For a hold that asks for `share`.
  std::optional<Blocker> blocker_of(const Share& share) const;
  // Of a member that only sharers have: the memory that they leave. Sharers are packed, so the
  // member with the least goes first, and those without any go last.
  std::optional<Size> vram_left_on(const Share& member) const;

  std::vector<Held> holders{};
  std::vector<BlockedShare> blocked{};
};

}  // namespace hold
