#pragma once

#include "base/result.hpp"
#include "base/text.hpp"
#include "settings/config.hpp"

namespace hold {

// Shows the status until we are killed: on a terminal in place, elsewhere each time that it
// changes.
Result<> watch_status(const Words& devices, const Config& config, bool as_json);

}  // namespace hold
