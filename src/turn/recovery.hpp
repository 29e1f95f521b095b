#pragma once

#include <optional>

#include "claim/survivors.hpp"
#include "turn/obstacle.hpp"
#include "turn/turn.hpp"

namespace hold {

// Clears away what earlier holders left. A free lock does not prove that their payloads are dead.
class Recovery {
 public:
  explicit Recovery(const Turn& turn) : turn_(turn), station_(*turn.station) {}

  // Call with the device lock held. Returns what still stands in the way.
  Result<std::optional<Obstacle>> clear_the_way();

  // For `hold`, once its guardian has died and it has killed the tree itself.
  void clear_own_hold(const Ending& ending);

  // The scripts' note of processes that could not be killed: written for them, and read out once.
  void leave_note_of(const std::vector<os::Process>& survivors) const;
  void read_out_note() const;

 private:
  Result<std::optional<Obstacle>> clear_records();
  Result<std::optional<Obstacle>> clear_token();
  std::optional<Obstacle> token_in_a_home() const;
  std::optional<Obstacle> obstacle_of(const Remains& remains, std::string_view whose);
  Result<> close(const HeldRecord& record, const os::Dir& dir) const;

  const Turn& turn_;
  const Station& station_;
  Survivors survivors_;
  std::vector<os::Process> reported_;
};

}  // namespace hold
