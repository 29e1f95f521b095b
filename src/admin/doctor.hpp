#pragma once

#include <optional>
#include <string>

#include "base/result.hpp"
#include "request/exit_code.hpp"

namespace hold {

// Prints what is wrong and how to mend it, and changes nothing. Exits 1 if anything is.
Result<Exit> run_doctor(const std::optional<std::string>& device, bool as_json);

}  // namespace hold
