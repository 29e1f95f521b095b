#pragma once

#include <optional>

#include "base/units.hpp"

// A payload carries its hold's mark as its soft RLIMIT_LOCKS. Linux has not enforced that limit
// since 2.4, every descendant inherits it, `env -i` leaves it alone, and any account can read it.
namespace hold::os {

Mark new_mark();
// False for any limit that somebody might have meant as one.
bool is_mark(Mark mark);

void wear_mark(Mark mark);
std::optional<Mark> own_mark();

struct MarkReading {
  bool process_found = false;
  std::optional<Mark> mark;
};
MarkReading mark_of(Pid pid);

}  // namespace hold::os
