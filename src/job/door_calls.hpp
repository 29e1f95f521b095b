#pragma once

#include <set>

#include "job/device_hold.hpp"

namespace hold {

// A command that calls the server of its own device would wait for itself. The keeper cannot look
// into another account's processes, so the guardian names such connections in its held record, and
// the keeper's front door turns them away.
class DoorCalls {
 public:
  // About once a second. It looks at no process unless a new connection waits at a door.
  void report(const DeviceHolds& devices);

 private:
  std::set<std::string> judged_;  // the sockets that were open at the last look
  std::size_t reported_ = 0;
};

}  // namespace hold
