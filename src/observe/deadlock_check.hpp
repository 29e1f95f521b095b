#pragma once

#include "settings/paths.hpp"

namespace hold {

// Refuses the waiter `id` if it is the youngest of nested holds that wait for each other.
Result<> require_no_cycle(const Paths& paths, const std::string& id);

}  // namespace hold
