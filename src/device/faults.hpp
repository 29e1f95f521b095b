#pragma once

#include <string_view>

#include "device/hardware.hpp"
#include "settings/table.hpp"

namespace hold {

// Whether a line of the kernel log tells of a fault of `held`, which are cards of `hardware`.
// Where a line may as well be another card's, it does not.
bool is_fault_of(std::string_view line, const Hardware& hardware, const Cards& held,
                 const Settings& settings);

}  // namespace hold
