#pragma once

#include "observe/device_files.hpp"
#include "request/request.hpp"

namespace hold {

// The keeper's view of the queue. It has the device only while no ticket wants it.
class QueueWatcher {
 public:
  QueueWatcher(const Request& request, const DeviceFiles& files);

  // A pause, or the ticket that it must yield to.
  std::optional<std::string> wanted_by();

  // Whether a name has come or gone since the last call. In a pool, where that happens all the
  // time, whether others have the members that we need.
  bool has_changed();

  // No event tells of a ticket's owner dying or being continued.
  Duration next_look_in() const;

 private:
  std::optional<std::string> demand_among(const Words& names);

  const Request& request_;
  const DeviceFiles& files_;
  os::Fd queue_changes_;
  os::Fd fleet_changes_;
  WallTime last_change_;
  Words last_demand_;  // the ticket that wanted it last time; asking it again saves a listing
  bool saw_tickets_ = false;
};

}  // namespace hold
