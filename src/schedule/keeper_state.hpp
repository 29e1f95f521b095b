#pragma once

#include <array>
#include <string_view>

namespace hold {

enum class KeeperState {
  kWaiting,
  kStarting,
  kServing,
  kDraining,
  kStopping,
  kBackingOff,
  kFallingAsleep,
  kAsleep,
  kWaking,
};

constexpr std::array<std::string_view, 9> kKeeperStateNames{
    "waiting",     "starting",       "serving", "draining", "stopping",
    "backing off", "falling asleep", "asleep",  "waking"};

constexpr std::string_view name_of(KeeperState state) {
  return kKeeperStateNames.at(static_cast<std::size_t>(state));
}

}  // namespace hold
