#pragma once

#include "base/result.hpp"
#include "request/request.hpp"
#include "supervise/ending.hpp"

namespace hold {

// One hold, from its tickets to its record, and again as often as it may be retried. After an
// error, nothing has run in that attempt.
Result<Ending> take_devices(const Requests& requests);

}  // namespace hold
