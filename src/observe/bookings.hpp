#pragma once

#include "observe/queue_plan.hpp"

namespace hold {

// Refuses `booking` if the others in that queue, due and running ones too, leave it no room. It may
// be among them itself.
Result<> require_no_overlap(const Paths& paths, const Members& members,
                            const QueuedTicket& booking);

}  // namespace hold
