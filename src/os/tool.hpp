#pragma once

#include "base/result.hpp"
#include "base/text.hpp"

namespace hold::os {

// Runs a tool of the system, which says for itself what went wrong.
Result<> run_tool(const Words& arguments);

}  // namespace hold::os
