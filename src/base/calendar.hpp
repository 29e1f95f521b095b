#pragma once

#include "base/time.hpp"

namespace hold {

// Reads RFC 3339, or a local time as people type it: "2026-12-30 14:00", "2026-12-30", "14:00",
// "2:30pm", and such a time after "today", "tomorrow" or "yesterday". The day is that of `present`
// unless the text names one. A month, "2027-01", means the midnight that begins it.
std::optional<WallTime> parse_local_time(std::string_view text, WallTime present);

}  // namespace hold
