#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "base/units.hpp"

namespace hold {

// Reads "512M", "8GiB", "1.5G" (powers of 1024), "8GB" (of 1000), "0" and "none" (0). Any other
// bare number needs `bare_unit`.
Result<Size> parse_size(std::string_view text, std::optional<std::string_view> bare_unit = {});
std::string format_size(Size size);

}  // namespace hold
