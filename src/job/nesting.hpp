#pragma once

#include "job/device_hold.hpp"
#include "observe/outer_holds.hpp"

namespace hold {

// Tells `info` which holds it is in, and their records its mark: that replaces theirs on its
// payload, which their recovery must find.
void enter(const std::vector<OuterHold>& outer_holds, HoldInfo& info);

// Another account's record is not ours to write; the variable and descriptor that we pass on serve.
void append_to_record(const std::string& path, std::string_view lines);

// For the scripts' names. With GPU_HOLD_ALLOW_NESTED it queues as if it were outside. One that is
// detached is a follow-up, which also outlives the holds around it. Returns those that it is still
// inside.
std::vector<OuterHold> allow_nesting(std::vector<OuterHold> outer_holds, const Requests& requests);

}  // namespace hold
