#pragma once

#include <optional>
#include <span>

#include "base/text.hpp"

// Which members work well together.
namespace hold {

using Indices = std::vector<std::size_t>;

struct Locality {
  Words links{};  // the members that NVLink or XGMI joins it to
  std::optional<unsigned> numa_node{};
};

enum class Closeness { kAny, kPreferred, kLinked };

struct Neighbour {
  std::string_view id;
  const Locality* locality;
};

// Sets within which each member reaches every other over links.
std::vector<Indices> linked_groups(std::span<const Neighbour> members);
std::size_t largest_linked_group(std::span<const Neighbour> members);

// So many of them, in their order: linked if that can be, with the most links, on one NUMA node,
// and then so that larger linked sets stay free.
Indices closest_among(std::span<const Neighbour> members, std::size_t count);

}  // namespace hold
