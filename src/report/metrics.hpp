#pragma once

#include <string>

#include "base/result.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "settings/config.hpp"

namespace hold {

// The devices as they are now, and their holds of the last `window`, in Prometheus's text format.
Result<std::string> metrics_text(const Words& devices, const Config& config, Duration window);

}  // namespace hold
