#pragma once

#include <optional>
#include <string>

#include "base/result.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "settings/config.hpp"

namespace hold {

// One HTML page, with no script and nothing to fetch. Without `since` it spans the whole history.
Result<std::string> report_page(const Words& devices, const Config& config,
                                std::optional<WallTime> since);

}  // namespace hold
