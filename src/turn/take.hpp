#pragma once

#include "supervise/ending.hpp"
#include "turn/request.hpp"

namespace hold {

// One hold, from its ticket to its record. After an error, nothing has run.
Result<Ending> take_device(const Request& request);

}  // namespace hold
