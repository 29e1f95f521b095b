#pragma once

#include <string_view>

#include "admin/tickets.hpp"
#include "base/result.hpp"
#include "base/time.hpp"
#include "turn/exit_code.hpp"

namespace hold {

// Each adds a line to the ticket, which only its owner and root can write.
Result<> cancel(const Target& target, std::string_view reason);
// Ends a lease, and returns once the device is handed on. Exits 125 if its clean-up failed.
Result<Exit> release(const Target& target);
Result<> extend(const Target& target, Duration more, std::string_view reason);

}  // namespace hold
