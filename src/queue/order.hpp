#pragma once

#include <cstddef>
#include <functional>
#include <optional>

#include "queue/entry.hpp"

// Who is next. These are decisions only: they touch no file.
namespace hold {

// Whom a waiter may pass besides the stopped. Those who are passed keep their place.
struct Passing {
  bool gated = false;
  bool opaque = false;
};

struct Standing {
  bool is_first() const { return !blocker; }

  std::optional<Entry> blocker;  // the nearest ticket that goes before ours
  std::size_t ahead = 0;         // the blocker and every name before it
  bool passed = false;           // whether we are first only for as long as another stays back
};

// Looks at the tickets ahead from the nearest on, and at no more of them than it must.
Standing find_standing(const Words& names_ahead, Passing passing,
                       const std::function<Entry(const std::string&)>& inspect);

// How long a waiter sleeps before it checks that those ahead are still moving. It grows with the
// place, so that a long queue costs little; but no faster, since the device may lie idle for that
// long when the one ahead has been stopped. After a long `standstill` behind one holder, a little
// more of that matters less.
Duration nap_at(std::size_t place, Duration standstill);

}  // namespace hold
