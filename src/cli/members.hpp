#pragma once

#include "cli/arguments.hpp"
#include "request/request.hpp"

namespace hold {

// Finds the request's hardware. In a pool, its members are narrowed to those that Slurm has given
// the job, and to those of a mask typed before the command.
Result<> choose_hardware(Request& request, const Arguments& arguments);

}  // namespace hold
