#pragma once

#include "queue/entry.hpp"
#include "settings/paths.hpp"

namespace hold {

// Writes the history record of a waiter that was killed, from the ticket that it left. A hold that
// had started is left to recovery, which knows more about it.
Result<> record_killed_waiter(const Entry& ticket, const Paths& paths);

}  // namespace hold
