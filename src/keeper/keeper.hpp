#pragma once

#include <functional>

#include "request/exit_code.hpp"
#include "request/request.hpp"

namespace hold {

// Reads the config, at the start and at each reload.
using RequestSource = std::function<Result<Requests>()>;

// Runs the request's command whenever no ticket wants the device, and in its turns, until TERM,
// INT, HUP or QUIT.
Result<Exit> keep_devices(const RequestSource& source);

}  // namespace hold
