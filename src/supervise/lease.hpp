#pragma once

#include <optional>
#include <string>

#include "os/events.hpp"
#include "supervise/run.hpp"

namespace hold {

// Holds without a payload, until a watched process ends, the time is up or we are told to end.
// With a `badge`, the processes that have that entry in their environment are then ended.
RunResult supervise_lease(os::Events& events, const RunRules& rules, RunObserver& observer,
                          const std::optional<std::string>& badge);

}  // namespace hold
