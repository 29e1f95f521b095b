#pragma once

#include <string_view>

#include "base/result.hpp"
#include "settings/paths.hpp"
#include "settings/table.hpp"

namespace hold {

// Lets the holders finish and starts nobody. Both say what they did.
Result<> pause_device(const Paths& paths, const Settings& settings, std::string_view reason);
// False if it was not paused.
Result<bool> lift_pause(const Paths& paths, std::string_view reason);

}  // namespace hold
