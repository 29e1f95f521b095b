#pragma once

#include "device/vendor.hpp"

namespace hold {

// Of these cards together, by way of a helper. Nothing unless each of them tells.
std::optional<CardMemory> ask_for_memory(const Cards& cards);

}  // namespace hold
