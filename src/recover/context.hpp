#pragma once

#include "format/held.hpp"
#include "observe/device_files.hpp"
#include "os/events.hpp"
#include "request/request.hpp"

namespace hold {

// Who recovers, and on which device.
struct RecoveryContext {
  const Request& request;
  const DeviceFiles& files;
  ProgressLog& log;
  os::Events& events;
  const HeldText& own;  // the held record that it has, or would have
};

}  // namespace hold
