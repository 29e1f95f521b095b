#pragma once

#include <map>
#include <optional>
#include <vector>

#include "base/result.hpp"
#include "base/text.hpp"
#include "format/share.hpp"
#include "turn/obstacle.hpp"
#include "turn/recovery.hpp"

namespace hold {

// Recovers each lost hold of a device by itself, under the lock of just its members.
class Salvage {
 public:
  struct Wreck {
    Share share;
    Obstacle obstacle;
  };
  enum class Cleanup { kRun, kPutOff, kSkip };

  explicit Salvage(const Turn& turn) : turn_(turn) {}

  // Call with no lock held. Returns what is left; an obstacle that ends the wait comes alone.
  Result<std::vector<Wreck>> clear(Cleanup cleanup);

 private:
  Result<std::optional<Obstacle>> clear(const Share& share, Cleanup cleanup);

  const Turn& turn_;
  std::map<Words, Recovery> recoveries_;  // each has its own back-off
};

}  // namespace hold
