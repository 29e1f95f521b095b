#pragma once

#include <string_view>

#include "admin/tickets.hpp"
#include "base/result.hpp"
#include "base/time.hpp"

namespace hold {

// Each adds a line to the ticket, which only its owner and root can write.
Result<> cancel(const Target& target, std::string_view reason);
Result<> extend(const Target& target, Duration more, std::string_view reason);

}  // namespace hold
