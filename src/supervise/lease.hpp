#pragma once

#include <functional>
#include <optional>
#include <string>

#include "os/events.hpp"
#include "supervise/run.hpp"

namespace hold {

// Holds without a payload, until a watched process ends, the time is up or we are told to end.
// With `badges`, the processes that have one in their environment are then ended, and those that
// `lessee` has started meanwhile. `grant` lets the lessee go on; false if nobody waits for that.
RunResult supervise_lease(os::Events& events, const RunRules& rules, RunObserver& observer,
                          Pid lessee, const Words& badges, const std::function<bool()>& grant);

}  // namespace hold
