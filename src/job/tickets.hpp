#pragma once

#include "job/device_hold.hpp"

namespace hold {

// With one stamp in every queue, so that any two holds stand in the same order in all. It refuses
// what is more than `max_tickets` allows the account, and a booking whose time is taken.
Result<> take_tickets(DeviceHolds& devices);

// Into the queue of `files`, with its stamp and its extensions.
Result<> move_ticket(DeviceHold& device, DeviceFiles& files);

// To that long before `arrival`. False if the hold has been cancelled.
Result<bool> move_tickets_to_front(DeviceHolds& devices, WallTime arrival, Duration head_start);

// Keeps other arrivals out of all the hold's queues, each until our ticket is published there.
Result<> lock_orders(const DeviceHolds& devices);

}  // namespace hold
