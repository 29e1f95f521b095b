#pragma once

#include "queue/order.hpp"
#include "turn/turn.hpp"

namespace hold {

struct Explanation {
  std::size_t position;  // among the waiters
  Reason reason;
};

// For a waiter that is not first.
Explanation explain_wait(const Station& station, const Request& request, const Words& ahead,
                         const Standing& standing);

std::string full_disk(const Paths& paths);

}  // namespace hold
