#pragma once

#include <string>
#include <vector>

#include "base/text.hpp"

namespace hold {

// Rows as aligned lines, with every cell made harmless for a terminal.
std::string columns(std::vector<Words> rows, std::string_view indent = "");

}  // namespace hold
