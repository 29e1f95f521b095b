#pragma once

#include <optional>
#include <vector>

#include "base/text.hpp"
#include "base/time.hpp"
#include "claim/holder.hpp"
#include "format/ticket.hpp"
#include "os/dir.hpp"
#include "turn/turn.hpp"

namespace hold {

// How soon each of `waiting` starts, if they go in this order.
std::vector<std::optional<Duration>> estimate_starts(const os::Dir& queue, const Words& members,
                                                     const std::vector<Holder>& holders,
                                                     const std::vector<TicketText>& waiting);

// The same for a waiter behind the tickets `ahead`. Of a long queue it reads a sample.
std::optional<Duration> estimate_wait(const Turn& turn, const Words& ahead);

}  // namespace hold
