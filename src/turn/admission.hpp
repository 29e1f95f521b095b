#pragma once

#include <optional>

#include "turn/place.hpp"
#include "turn/recovery.hpp"

namespace hold {

// The guardian's wait at the head of the line, for the lock, the last holder's remains, the token
// and the gates.
class Admission {
 public:
  Admission(Turn& turn, Place& place)
      : turn_(turn), station_(*turn.station), place_(place), recovery_(turn) {}

  // Returns nothing once we hold the device lock and nothing stands in the way.
  Result<std::optional<Ending>> wait();

  std::optional<Temperature> temperature() const { return temperature_; }

 private:
  Result<std::optional<Obstacle>> try_to_enter();
  std::optional<Obstacle> own_gate();
  Obstacle lock_holder(const DeviceLock::Site& site) const;
  Result<std::optional<Ending::Cause>> lost_place(bool about_to_claim);
  Result<std::optional<Ending>> wait_out(const Obstacle& obstacle);

  Turn& turn_;
  const Station& station_;
  Place& place_;
  Recovery recovery_;

  os::Fd token_changes_;
  std::optional<Temperature> temperature_;
  std::optional<Instant> first_blocked_;
  bool kept_back_ = false;
  bool warned_of_sensor_ = false;
};

}  // namespace hold
