#pragma once

#include <string>
#include <string_view>

#include "base/text.hpp"
#include "base/units.hpp"
#include "os/dir.hpp"

namespace hold {

// A file in a queue that many append to. When it is full it is renamed to
// "<stem>.<number><suffix>", so a writer who has it open loses nothing, and the oldest of those are
// deleted.
struct Generations {
  std::string current() const { return concat(stem, suffix); }
  // Oldest first.
  Words earlier(const os::Dir& dir) const;
  // Keeps them all within `bound`, give or take what is appended meanwhile.
  void rotate_if_full(const os::Dir& dir, Size bound) const;

  std::string_view stem;
  std::string_view suffix;
};

constexpr Generations kHolds{".history", ".jsonl"};
constexpr Generations kServingPeriods{".keeper", ".jsonl"};
constexpr Generations kQueueLog{".log", ""};

}  // namespace hold
