#pragma once

#include <optional>
#include <string>

#include "base/result.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "settings/config.hpp"

// What `hold status --watch`, `hold metrics` and `hold report` call.
namespace hold {

// Shows the status until we are killed: on a terminal in place, elsewhere each time that it
// changes.
Result<> watch_status(const Words& devices, const Config& config, bool as_json);

// The devices as they are now, and their holds of the last `window`, in Prometheus's text format.
Result<std::string> metrics_text(const Words& devices, const Config& config, Duration window);

// One HTML page, with no script and nothing to fetch. Without `since` it spans the whole history.
Result<std::string> report_page(const Words& devices, const Config& config,
                                std::optional<WallTime> since);

}  // namespace hold
