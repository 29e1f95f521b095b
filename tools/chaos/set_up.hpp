#pragma once

#include <string_view>

namespace hold::chaos {

bool is_fair(std::string_view mode);
// Writes the arena's config for that mode, and starts the guard if there is to be one.
void set_up(std::string_view mode);

}  // namespace hold::chaos
