#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "base/units.hpp"
#include "device/card.hpp"
#include "os/process.hpp"

namespace hold {

// A process that has a card open.
struct CardUser {
  Pid pid;
  std::optional<os::Process> process;  // none if the driver's pid may be another namespace's
  std::string card;
};

// The paths that /proc shows for a card's nodes.
Words real_nodes_of(const Card& card);
// Among the processes whose descriptors we may see, and those that the driver lists. It takes
// identified cards, and may hang.
std::vector<CardUser> find_users(const Cards& cards);
// The same by way of a helper; unknown if that does not answer.
std::optional<std::vector<CardUser>> ask_for_users(const Cards& cards);

// What each of these has of an AMD card through ROCm, a line each, as the scripts log it at a
// fault.
Words rocm_holdings(const std::vector<os::Process>& processes);

}  // namespace hold
