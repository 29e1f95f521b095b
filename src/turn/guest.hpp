#pragma once

#include "turn/turn.hpp"

namespace hold {

// For a hold that takes no device itself. It runs the command under the claims of the holds around
// it, but with its own limits and its own leftovers ended.
Result<Ending> run_as_guest(const Request& request, const Errand& errand, os::Events& events);

}  // namespace hold
