#pragma once

#include "job/admission.hpp"

namespace hold {

// A keeper's guardian waits for its devices. Without a ticket it gives way to anyone, which is a
// WaitAgain. Once its keeper has told it to queue, it waits at the front as a hold does.
Result<AdmissionResult> admit_keeper(DeviceHolds& devices, std::optional<KeeperLink::Order> order);

// Once it has published its claims, or failed to.
void drop_keepers_tickets(DeviceHolds& devices);

}  // namespace hold
