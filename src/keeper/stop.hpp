#pragma once

#include "request/exit_code.hpp"
#include "settings/config.hpp"

namespace hold {

// Sends TERM to the running keeper of that name, and waits until it and its server are gone. If it
// does not run, that is said and is no error.
Result<Exit> stop_keeper(const std::string& name, const Config& config, Verbosity verbosity);

}  // namespace hold
