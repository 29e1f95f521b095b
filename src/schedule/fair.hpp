#pragma once

#include <cstdint>
#include <span>

#include "base/time.hpp"
#include "base/units.hpp"

// Where a new ticket stands under fair order. Its stamp is fixed when it is made, so the queue is
// still the order of names and needs no scheduler.
namespace hold {

// What a hold without a limit counts as, if it has no usual run.
constexpr Duration kAssumedLength = 1h;

struct FairTicket {
  enum class State { kWaiting, kRunning, kGone };

  Uid account{};
  State state = State::kWaiting;
  std::uint64_t lane = 0;
  std::size_t count = 1;
  Duration limit = kForever;
  Duration length{};  // that it counts as; of a running one, what is left
  Duration head_start{};
  WallTime arrival{};

  WallTime stamp{};
  WallTime lane_stamp{};     // by what its lane is owed: its turn within the account
  WallTime account_stamp{};  // by what its account is owed: its turn against other accounts
};

// What a hold counts as that has only a part of its members.
Duration charged(Duration length, std::size_t charge);

// By how much a ticket is put back for its own size, up to `fair_delay`.
Duration delay_for_size(std::size_t count, Duration length);

struct FairRules {
  std::size_t members;
  Duration fair_delay;
};

// Fills in the three stamps of `own`. `queue` is in the order of the stamps.
FairTicket stamp_fairly(FairTicket own, std::span<const FairTicket> queue, FairRules rules);

// Whether `ticket` went before one of its account that still waits, and would not have without
// lanes. It then counts against the account even when it is gone.
bool took_a_siblings_turn(const FairTicket& ticket, std::span<const FairTicket> queue);

}  // namespace hold
