#pragma once

#include "observe/device_files.hpp"
#include "observe/queue_plan.hpp"

namespace hold {

// How soon each of `waiting` starts. They are in the order of the queue, with the bookings last.
// A `depth` bounds how far behind the head backfill is looked for.
std::vector<std::optional<Duration>> estimate_starts(
    const os::Dir& queue, const Members& members, const std::vector<Held>& holders,
    const std::vector<const QueuedTicket*>& waiting, std::size_t depth);

// The same for `own`, behind the tickets `ahead`. Of a long queue it reads a sample. It reads no
// other queue, so there is no estimate behind a ticket that also needs another device.
std::optional<Duration> estimate_wait(const DeviceFiles& files, const Members& members,
                                      const QueuedTicket& own, const Words& ahead,
                                      const Words& bookings);

}  // namespace hold
