#pragma once

#include <optional>
#include <string>

#include "base/units.hpp"
#include "settings/table.hpp"

namespace hold {

// The box's memory. Each is unknown if the kernel's file is garbled.
std::optional<Size> total_memory(const Settings& settings);
// Exact whenever it is below `enough`.
std::optional<Size> available_memory(const Settings& settings, Size enough);
std::string memory_complaint(const Settings& settings);

}  // namespace hold
