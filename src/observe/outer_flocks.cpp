#include "observe/outer_flocks.hpp"

#include <algorithm>

#include "os/lock.hpp"
#include "os/process.hpp"
#include "os/system.hpp"

namespace hold {

OuterFlocks::OuterFlocks(const std::vector<Pid>& outer_guardians) {
  const auto add_those_of = [&](Pid process) {
    for (const os::Flock& lock : os::Flock::open_in(process)) files_.push_back(lock.file);
  };
  add_those_of(os::own_pid());  // after an exec
  for (const os::Process& ancestor : os::ancestors()) add_those_of(ancestor.pid);
  if (outer_guardians.empty()) return;
  // A lease's guardian is no ancestor, and may be another account's.
  for (const os::Flock& lock : os::Flock::all()) {
    if (!lock.is_waiting && std::ranges::count(outer_guardians, lock.pid) > 0)
      files_.push_back(lock.file);
  }
}

// A sleeper that we cannot see may be a hold.
bool OuterFlocks::keep_a_hold_waiting() const {
  return !is_empty() && std::ranges::any_of(os::Flock::all(), [&](const os::Flock& lock) {
    if (!lock.is_waiting || !is_among(lock.file, files_)) return false;
    const auto sleeper = os::Process::find(lock.pid);
    return !sleeper || sleeper->is_a_wrapper();
  });
}

}  // namespace hold
