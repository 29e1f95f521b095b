#pragma once

#include "base/text.hpp"
#include "base/time.hpp"
#include "base/units.hpp"
#include "settings/paths.hpp"

// The holds of all devices share the box's memory. `own` are the paths of the hold that asks.
namespace hold {

// What running holds have asked for with --need-memory and do not use yet, leaving out the holds
// with the ids in `except`.
Size memory_promised_to_holds(const Paths& own, const Words& except);

// When memory runs out, several holds may be below their abort_below_memory at once. The one that
// uses most is ended first, and the others wait to see whether that was enough.
class MemoryShortage {
 public:
  // Call each time that the hold with this id finds too little memory `available`.
  bool must_end(const std::string& id, const Paths& own, Size available);

 private:
  Instant began_{};
  Instant last_seen_{};
  Instant waits_until_{};
};

}  // namespace hold
