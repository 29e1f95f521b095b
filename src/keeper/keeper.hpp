#pragma once

#include "request/exit_code.hpp"
#include "request/request.hpp"

namespace hold {

// Runs the request's command whenever no ticket wants the device, until TERM, INT or HUP.
Result<Exit> keep_devices(const Requests& requests);

}  // namespace hold
