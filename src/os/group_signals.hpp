#pragma once

#include <optional>

#include "base/time.hpp"
#include "base/units.hpp"
#include "os/fd.hpp"

namespace hold::os {

// Tells a signal to the whole process group from one to a single process, which look alike to their
// receiver. It is a helper that stays in the group with every signal blocked: what is pending there
// was sent to all. It shares our memory and descriptors, and so costs little. One at a time.
// Its end would compete with the release, so that is left to end_helpers().
class GroupSignals {
 public:
  // Call before leaving the group. If it cannot be started, it sees nothing.
  GroupSignals();
  GroupSignals(const GroupSignals&) = delete;

  Pid group() const { return group_; }
  // Also for a process forked from here.
  bool has_seen(int signal, Duration timeout = 0s) const;
  // So that the next one can be told from this.
  void forget(int signal) const;

 private:
  Pid group_;
  std::optional<Pid> pid_;
};

}  // namespace hold::os
