#pragma once

#include "base/result.hpp"
#include "os/events.hpp"
#include "request/exit_code.hpp"
#include "request/request.hpp"
#include "supervise/ending.hpp"

namespace hold {

// One hold, from its tickets to its record, and again as often as it may be retried. After an
// error, nothing has run in that attempt.
Result<Ending> take_devices(const Requests& requests);
Result<Ending> take_devices(const Requests& requests, os::Events& events);

// What a lease changes in its caller's environment: NAME=value, or NAME to unset it.
struct Acquired {
  Exit exit;
  Words variables;
};

// Leaves a detached hold behind, and returns once that has the devices or has given up.
Result<Acquired> acquire_lease(Requests requests);

// The guardian's side. False if the acquirer is gone.
bool answer_acquirer(const Request& request, const Words& environment, os::Events& events);

}  // namespace hold
