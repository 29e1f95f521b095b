#pragma once

#include "request/exit_code.hpp"
#include "request/request.hpp"
#include "supervise/ending.hpp"

namespace hold {

// Lifts the block that a failed clean-up or a lost hold has left, and says what it did. `force`
// goes on without the clean-up; nothing goes on beside a live process. Returns the exit code.
Result<Exit> resume_device(const Request& request, bool force, std::string_view why);

}  // namespace hold
