#pragma once

#include "format/ticket.hpp"
#include "observe/device_files.hpp"
#include "request/request.hpp"

namespace hold {

// Of `chosen` among `members`. None if another config spells any of them differently.
std::vector<std::size_t> indices_of(const Words& chosen, const Words& members);

// How soon each of `waiting` starts, if they go in this order.
std::vector<std::optional<Duration>> estimate_starts(const os::Dir& queue, const Words& members,
                                                     const std::vector<Holder>& holders,
                                                     const std::vector<TicketText>& waiting);

// The same for a waiter behind the tickets `ahead`. Of a long queue it reads a sample. It reads no
// other queue, so there is no estimate behind a ticket that also needs another device.
std::optional<Duration> estimate_wait(const Request& request, const DeviceFiles& files,
                                      const Words& ahead);

}  // namespace hold
