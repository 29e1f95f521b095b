#pragma once

#include <string_view>

#include "admin/tickets.hpp"
#include "base/result.hpp"
#include "base/time.hpp"

namespace hold {

// Both add a line to the ticket, which only its owner and root can write, and say what they did.
Result<> cancel(const Target& target, std::string_view reason);
Result<> extend(const Target& target, Duration more, std::string_view reason);

}  // namespace hold
