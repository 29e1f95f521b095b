#pragma once

#include "turn/lost_holds.hpp"

namespace hold {

// Clears away what earlier holders left. A free lock does not prove that their payloads are dead.
class Recovery {
 public:
  explicit Recovery(const Turn& turn, LostHolds::Rules rules = {})
      : turn_(turn), station_(*turn.station), lost_holds_(turn, std::move(rules)), sweep_(turn) {}

  LostHolds& lost_holds() { return lost_holds_; }

  // Call with the device lock held. Returns what still stands in the way.
  Result<std::optional<Obstacle>> clear_the_way();

  // The first half of that, for those who do not want the device.
  Result<std::optional<Obstacle>> clear_lost_holds();

 private:
  std::optional<Obstacle> another_owner();
  std::optional<Obstacle> clear_token();
  std::optional<Obstacle> holder_elsewhere() const;
  std::optional<Obstacle> holder_of_deleted_lock() const;

  const Turn& turn_;
  const Station& station_;
  LostHolds lost_holds_;
  Sweep sweep_;
};

}  // namespace hold
