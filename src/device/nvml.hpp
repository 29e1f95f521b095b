#pragma once

#include <optional>
#include <vector>

#include "base/units.hpp"
#include "device/card.hpp"

// NVIDIA's management library, loaded at first use. Any call may hang, and a handle keeps its GPU
// open, so only a helper may use it. What it cannot tell is unknown.
namespace hold::nvml {

// In bus order. One that is broken has an index and no more.
const Cards& cards();
// These take one of those.
std::optional<Temperature> temperature(const Card& card);
std::optional<double> joules(const Card& card);
std::optional<std::vector<Pid>> processes(const Card& card);
std::optional<unsigned> minor_number(const Card& card);

}  // namespace hold::nvml
