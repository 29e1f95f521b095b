#pragma once

#include <vector>

#include "base/text.hpp"
#include "base/units.hpp"

namespace hold {

// The flock(2) locks that last until this process has run: those of its ancestors, and of the
// holds around it. A hold that needs one of them for `also_lock` must not stand before this one.
class OuterFlocks {
 public:
  OuterFlocks() = default;
  explicit OuterFlocks(const std::vector<Pid>& outer_guardians);

  bool is_empty() const { return files_.empty(); }
  bool keep_a_hold_waiting() const;

 private:
  Words files_;  // as os::Flock names them
};

}  // namespace hold
