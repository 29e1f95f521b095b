#pragma once

#include <cstddef>
#include <type_traits>

#include "base/time.hpp"

// Who is first in line. The tickets come from a function of their index, the oldest being 0, so
// that no more of a long queue is read than must be.
namespace hold {

struct TicketView {
  enum class State {
    kNoTicket,  // junk, or gone
    kDead,
    kHolding,
    kWaiting,  // a script's ticket stays so while it holds
    kGated,
    kStopped,
  };

  bool is_live() const { return state != State::kNoTicket && state != State::kDead; }
  bool wants_device() const { return is_live() && state != State::kStopped; }

  State state = State::kNoTicket;
  bool locked = false;  // one of ours, so its locks tell its state
  // We cannot see its process: it may be stopped, or if unlocked, dead.
  bool is_unverifiable = false;
  bool wants_keeper_out = true;
};

// Whom a waiter may pass besides the stopped. Those who are passed keep their place.
struct Passing {
  bool allows(const TicketView& ticket) const;

  bool gated = false;
  bool unverifiable = false;
};

template <class Ticket>
struct Position {
  bool is_first() const { return !blocker; }

  std::optional<Ticket> blocker{};  // the nearest ticket that goes before ours
  std::size_t ahead = 0;            // that one and all before it
  bool passed = false;              // whether we are first only for as long as another stays back
};

// Behind so many tickets, which it reads from the nearest on.
template <class Read, class Ticket = std::invoke_result_t<Read, std::size_t>>
Position<Ticket> position_behind(std::size_t tickets, Passing passing, const Read& read) {
  using State = TicketView::State;
  Position<Ticket> position;
  for (std::size_t count = tickets; count > 0; --count) {
    Ticket ticket = read(count - 1);
    if (!ticket.is_live() || ticket.state == State::kHolding) continue;
    if (passing.allows(ticket)) {
      // A script passes nobody, so those that we saw on the way here cannot start either.
      position = {.passed = true};
      continue;
    }
    const bool is_ours = ticket.locked;
    // Scripts behind a gated ticket are kept back by it, so that is the one to wait for.
    if (!position.blocker || ticket.state == State::kGated) {
      position.blocker = std::move(ticket);
      position.ahead = count;
    }
    if (is_ours) break;
  }
  return position;
}

// When a waiter may pass the gated and the unverifiable. It is told what the waiter sees, and when.
class PassingTimers {
 public:
  // Call at each look. `is_behind_gate` if the ticket ahead is gated and we are not.
  bool may_pass_gated(Instant time, bool is_behind_gate, Instant wait_deadline);
  // Call while the ticket ahead is unverifiable.
  bool may_pass_unverifiable(Instant time, bool has_room, std::size_t ahead);
  // How long a waiter may sleep before it calls again.
  Duration longest_nap() const;

 private:
  std::optional<Instant> gates_open_since_;
  std::optional<Instant> idle_since_;
  std::size_t ahead_when_idle_ = 0;
};

// How long a waiter sleeps before it checks that those ahead are still moving. It grows with the
// place, so that a long queue costs little; but no faster, since the device may lie idle for that
// long when the one ahead has been stopped. After a long `standstill` behind one holder, a little
// more of that matters less.
Duration nap_at(std::size_t place, Duration standstill);

// What one ticket means for a keeper.
enum class Demand {
  kNone,
  kYield,
  kStay,  // it cannot start, and nobody behind it can pass it
};
Demand demand_of(const TicketView& ticket, bool keeper_takes_members);

// The index of the ticket that the keeper must yield to. It reads from the oldest on.
template <class Read>
std::optional<std::size_t> keeper_demand(std::size_t tickets, bool takes_members,
                                         const Read& read) {
  for (std::size_t index = 0; index < tickets; ++index) {
    const Demand demand = demand_of(read(index), takes_members);
    if (demand != Demand::kNone)
      return demand == Demand::kYield ? std::optional(index) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace hold
