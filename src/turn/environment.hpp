#pragma once

#include <string>

#include "format/held.hpp"
#include "turn/request.hpp"

namespace hold {

// The caller's environment without what steers queueing, and with the command's own assignments.
Words environment_without_queue(const Request& request);

// The same, and what tells the payload which hold it is in. The token's line is not known until
// the claim, and is added then.
Words environment_inside(const HeldText& hold, const Request& request);
std::string token_variable(const HeldText& hold);

Words environment_of_cleanup(const HeldText& hold, const Request& request);

}  // namespace hold
