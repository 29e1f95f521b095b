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

// For what no event tells of: the longer it has taken, the less a moment matters.
inline Duration poll_interval(Duration waited) {
  return std::clamp<Duration>(waited / 20, 2ms, 500ms);
}

}  // namespace hold
