#pragma once

#include "queue/ticket.hpp"
#include "turn/turn.hpp"

namespace hold {

// Refuses a ticket that is more than `max_tickets` allows its account.
Result<> require_within_quota(const Turn& turn, const Ticket& ticket);

}  // namespace hold
