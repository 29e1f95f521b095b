#pragma once

#include <algorithm>

#include "base/text.hpp"

namespace hold {

// The part of a device that a hold has.
struct Share {
  bool is_whole() const { return names.empty(); }
  bool overlaps(const Share& other) const {
    return is_whole() || other.is_whole() ||
           std::ranges::any_of(
               names, [&](const std::string& name) { return is_among(name, other.names); });
  }
  void add(const Share& other) {
    members.insert(members.end(), other.members.begin(), other.members.end());
    names.insert(names.end(), other.names.begin(), other.names.end());
  }

  Words members;  // as the config writes them
  // Each index, address and UUID that those are known by, so that configs which spell a card
  // differently still exclude each other.
  Words names;
};

}  // namespace hold
