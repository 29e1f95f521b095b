#pragma once

#include <algorithm>
#include "base/time.hpp"

namespace hold {

// The pauses between tries at something that keeps failing: 250 ms, doubling to 30 s.
class BackOff {
 public:
  Duration next() { return pause_ = std::clamp<Duration>(2 * pause_, 250ms, 30s); }

 private:
  Duration pause_{};
};

}  // namespace hold
