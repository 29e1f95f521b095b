#pragma once

#include "job/device_hold.hpp"

namespace hold {

// For a hold that takes no device itself. It runs the command under the claims of the holds around
// it, but with its own limits and its own leftovers ended.
Result<Ending> run_reentered(const Request& request, const HoldInfo& info, os::Events& events);

}  // namespace hold
