#pragma once

#include <optional>

#include "base/result.hpp"
#include "base/time.hpp"
#include "base/units.hpp"
#include "device/card.hpp"
#include "format/share.hpp"
#include "turn/obstacle.hpp"
#include "turn/pool.hpp"
#include "turn/recovery.hpp"
#include "turn/salvage.hpp"
#include "turn/turn.hpp"

namespace hold {

// What a hold gets of a device.
struct Grant {
  Share share;
  Cards cards;
  std::optional<Temperature> temperature;
};

// Tries once for one device: its lock, the last holder's remains, the token and the gates.
class Entrance {
 public:
  explicit Entrance(Turn& turn)
      : turn_(turn),
        station_(*turn.station),
        recovery_(turn),
        salvage_(turn),
        current_(turn.request) {}

  // Returns nothing once we hold the lock and nothing stands in the way. `is_eager` spares a look
  // at the holder, which would only be for telling of it.
  Result<std::optional<Obstacle>> try_to_enter(bool is_eager);
  std::optional<Obstacle> own_gate();

  Turn& turn() const { return turn_; }
  const Grant& grant() const { return grant_; }

 private:
  std::optional<Obstacle> pause() const;
  Result<std::optional<Obstacle>> lock_whole(bool is_eager);
  Obstacle lock_holder(const DeviceLock::Site& site) const;
  Result<std::optional<Obstacle>> lock_members();
  Result<std::optional<Obstacle>> choose_members(const std::vector<Salvage::Wreck>& wrecks);
  std::optional<Obstacle> gate_of(const GateReading& reading);
  std::optional<Obstacle> outsiders_on(const Cards& cards);

  Turn& turn_;
  const Station& station_;
  Recovery recovery_;
  Salvage salvage_;
  CurrentHardware current_;
  const Hardware* hardware_ = &turn_.request.hardware;
  Grant grant_;
  Duration unexplained_pause_{};
};

}  // namespace hold
