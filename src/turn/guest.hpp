#pragma once

#include "turn/nesting.hpp"
#include "turn/turn.hpp"

namespace hold {

// Runs the command under the claims of the holds around it, but with its own limits and its own
// leftovers ended. It ends with a lease among those, and the lease waits for it.
Result<Ending> run_as_guest(const Requests& requests, const std::vector<OuterHold>& hosts,
                            os::Events& events);

}  // namespace hold
