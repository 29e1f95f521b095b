#pragma once

#include "cli/arguments.hpp"

// CLI11 stays behind this header, because it is slow to compile.
namespace hold {

Result<std::map<std::string_view, std::string>> read_options(const std::vector<Option>& options,
                                                             Words words);

std::string describe_options(const std::vector<Option>& options);

}  // namespace hold
