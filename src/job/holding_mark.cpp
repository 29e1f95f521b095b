#include "job/holding_mark.hpp"

#include <utility>

namespace hold {
namespace {

constexpr Duration kTimeToLoad = 1ms;
constexpr Duration kTimeToPrepare = 2500us;

}  // namespace

// In a pool, the next may be able to start beside us.
bool HoldingMark::expects_hand_off() const {
  const DeviceHold& first = devices_.front();
  return first.has_waited && devices_.size() == 1 && !first.request.takes_members() &&
         first.keeper == nullptr && !first.request.lease;
}

void HoldingMark::before_start() {
  if (expects_hand_off() && now() < became_first_ + kTimeToPrepare) set();
}

void HoldingMark::after_start() {
  if (!expects_hand_off()) set();
  if (!is_set_) due_ = now() + kTimeToLoad;
}

void HoldingMark::set() {
  due_ = kNever;
  if (std::exchange(is_set_, true)) return;
  for (const DeviceHold& device : devices_) {
    if (device.ticket) device.ticket->mark_holding(!device.has_passed);
  }
}

}  // namespace hold
