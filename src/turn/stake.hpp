#pragma once

#include <optional>
#include <string>
#include <vector>

#include "claim/claim.hpp"
#include "device/sampler.hpp"
#include "device/watchdogs.hpp"
#include "turn/cleanup.hpp"
#include "turn/entrance.hpp"
#include "turn/place.hpp"
#include "turn/turn.hpp"

namespace hold {

// All that a guardian has of one device.
struct Stake {
  // Why the device is not fit to be handed on.
  std::optional<std::string> blocked() const { return cleanup ? cleanup->failure : std::nullopt; }

  Turn& turn;
  Place& place;
  Claim& claim;

  Grant grant{};
  std::optional<Watchdogs> watchdogs{};
  std::optional<Sampler> sampler{};
  std::optional<CleanupResult> cleanup{};
};
using Stakes = std::vector<Stake>;

}  // namespace hold
