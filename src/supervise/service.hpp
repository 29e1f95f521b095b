#pragma once

#include <functional>
#include "supervise/run.hpp"

namespace hold {

// For a server that something else runs. `start` may exit 0 and leave processes, or keep running.
// When it fails or we are told to end, it is ended if it still runs, `stop` is called, and then
// whatever is left of the tree is ended.
RunResult supervise_service(const os::Command& start, os::Events& events, const RunRules& rules,
                            RunObserver& observer, const std::function<void()>& stop);

}  // namespace hold
