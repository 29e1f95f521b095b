#include "job/keeper_admission.hpp"

#include "job/tickets.hpp"
#include "job/waiter.hpp"

namespace hold {
namespace {

Result<AdmissionResult> wait_in_turn(DeviceHolds& devices) {
  std::optional<os::GroupSignals> none;
  const WallTime enqueued = wall_now();
  for (DeviceHold& device : devices) {
    device.who.enqueued = enqueued;
    device.arrived = now();
    device.log.restart_clock();
  }
  TRY(take_tickets(devices));
  for (;;) {
    for (DeviceHold& device : devices) {
      if (const auto ending = TRY(Waiter(devices, device, nullptr).wait_until_first()))
        return {*ending};
    }
    AdmissionResult result = TRY(Admission(devices, none).wait());
    const auto is_outdated = [](const DeviceHold& one) {
      return one.files->has_moved(one.request.where) || !one.files->lock.is_intact();
    };
    if (!std::holds_alternative<WaitAgain>(result) || std::ranges::any_of(devices, is_outdated))
      return result;
    release_locks(devices);
    for (DeviceHold& device : devices) device.ticket->reset_marks();
  }
}

}  // namespace

Result<AdmissionResult> admit_keeper(DeviceHolds& devices, std::optional<KeeperLink::Order> order) {
  if (order != KeeperLink::Order::kQueue) {
    std::optional<os::GroupSignals> none;
    AdmissionResult result = TRY(Admission(devices, none).wait());
    if (!std::holds_alternative<WaitAgain>(result) ||
        devices.front().keeper->take_order() != KeeperLink::Order::kQueue)
      return result;
    release_locks(devices);
  }
  Result<AdmissionResult> result = wait_in_turn(devices);
  if (result && std::holds_alternative<Admitted>(*result)) return result;
  drop_keepers_tickets(devices);
  const auto* ending = result ? std::get_if<Ending>(&*result) : nullptr;
  if (ending != nullptr && ending->cause == Ending::Cause::kTicketGone) return {WaitAgain{}};
  return result;
}

void drop_keepers_tickets(DeviceHolds& devices) {
  for (DeviceHold& device : devices) {
    device.ticket.reset();
    device.is_out_of_turn = device.has_passed = false;
  }
}

}  // namespace hold
