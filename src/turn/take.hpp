#pragma once

#include "base/result.hpp"
#include "supervise/ending.hpp"
#include "turn/request.hpp"

namespace hold {

// One hold, from its tickets to its record, and again as often as it may be retried. After an
// error, nothing has run in that attempt.
Result<Ending> take_devices(const Requests& requests);

}  // namespace hold
