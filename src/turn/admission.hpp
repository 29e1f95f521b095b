#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>

#include "base/result.hpp"
#include "base/time.hpp"
#include "os/fd.hpp"
#include "supervise/ending.hpp"
#include "turn/entrance.hpp"
#include "turn/obstacle.hpp"
#include "turn/place.hpp"
#include "turn/turn.hpp"

namespace hold {

// The guardian's wait at the head of every line. It takes all the devices or none, and sleeps with
// none in hand, so no two holds can wait for each other.
class Admission {
 public:
  explicit Admission(const Legs& legs);

  // Returns nothing once we hold the device locks and nothing stands in the way.
  Result<std::optional<Ending>> wait();
  const Grant& grant_of(const Turn& turn) const;

 private:
  struct Setback {
    Obstacle obstacle;
    Turn* turn;
  };

  Result<std::optional<Setback>> try_to_enter();
  std::optional<Setback> own_gate();
  std::optional<Setback> stopped_caller() const;
  Result<std::optional<Ending::Cause>> lost_place(bool about_to_claim);
  void publish(const std::optional<Setback>& setback);
  void step_back(const Obstacle& obstacle);
  Result<std::optional<Ending>> wait_out(const Obstacle& obstacle, Turn& turn);
  bool begins_to_watch(const os::Dir& dir);

  const Legs& legs_;
  Courtesy courtesy_{legs_};
  std::list<Entrance> entrances_;  // in the order of their names
  std::map<std::string, os::Fd> watches_;
  std::optional<Instant> first_blocked_;
  bool kept_back_ = false;
};

}  // namespace hold
