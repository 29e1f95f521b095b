#pragma once

#include "job/device_hold.hpp"
#include "supervise/guardian.hpp"

namespace hold {

// One attempt to claim the devices, run the command on them and release them. A guardian does that
// work; this is its parent's side.
class GuardianHandle : public Guardian {
 public:
  static Result<GuardianHandle> start(DeviceHolds& devices);

  // Call with the guardian's result. If it died, does what it left undone.
  // A keeper that goes on leaves the clean-up to its next guardian.
  WorkResult finish(WorkResult result, bool may_clean_up = true);

 private:
  // The claims are kept open for as long as this, so that their locks outlive the guardian.
  struct CloseClaims {
    void operator()(DeviceHolds* devices) const;
  };
  using OpenClaims = std::unique_ptr<DeviceHolds, CloseClaims>;

  GuardianHandle(Guardian guardian, OpenClaims devices)
      : Guardian(std::move(guardian)), devices_(std::move(devices)) {}

  void take_over(const DeviceHold& device, const Ending& ending, bool may_clean_up) const;

  OpenClaims devices_;
};

}  // namespace hold
