#pragma once

#include <string>

#include "base/text.hpp"
#include "report/timeline_data.hpp"

namespace hold {

// An SVG of a device's holds, keeper, waiters and faults within `window`. Its size does not grow
// with the number of holds. `colours` has a class for each of the chronicle's accounts.
std::string timeline_svg(const TimelineData& data, TimelineData::Span window, const Words& colours);

}  // namespace hold
