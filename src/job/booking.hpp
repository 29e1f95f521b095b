#pragma once

#include "job/device_hold.hpp"

namespace hold {

// Sleeps until the booking's time, and then moves its tickets to the front. From there on it is a
// hold like any other.
Result<std::optional<Ending>> wait_until_due(DeviceHolds& devices);

}  // namespace hold
