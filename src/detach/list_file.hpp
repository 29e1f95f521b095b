#pragma once

#include "base/result.hpp"
#include "base/text.hpp"

namespace hold {

// The lines for --each, from a file or from "-". Blank ones are left out, and the others are data.
Result<Words> read_list(const std::string& path);

}  // namespace hold
