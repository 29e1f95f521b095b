#pragma once

#include <functional>
#include <optional>
#include <string>

#include "os/events.hpp"
#include "os/group_signals.hpp"
#include "supervise/run.hpp"
#include "supervise/termination.hpp"

namespace hold {

// Whose lease it is.
struct LeaseOwner {
  Pid pid;
  Words env_markers;                      // with any, the lease sweeps
  Processes subshells;                    // of the lease's owner, in which the lease was acquired
  const os::GroupSignals* group_signals;  // in the acquirer's process group
  std::optional<std::string> input;       // its stdin, as stream_of() gives it
  std::string cgroup_name;  // under enforcement, that of the cgroups which its processes are in
};

// Finds the processes of a lease that have its device open. This base finds none.
class DeviceUsers {
 public:
  virtual ~DeviceUsers() = default;
  // About once a second, since nothing shows later whose an orphan was.
  virtual void remember_descendants() {}
  virtual Processes find() { return {}; }
  // The lease was asked to end, and lasts until these have closed the device.
  virtual void report_waiting_for(const Processes& /*users*/) {}
  virtual void report_ending(const Processes& /*users*/) {}
};

// Holds without a payload, until a watched process ends, the time is up or we are told to end.
// A sweep then ends the processes that have one of its markers in their environment, and those that
// the lease's owner has started meanwhile. `grant` lets the lease's owner go on; false if nobody
// waits for that.
//
// The device is never handed on while one of `users` has it open. A release and the owner's own
// exit wait for them, and any other end of the lease ends them.
RunResult supervise_lease(os::Events& events, const RunRules& rules, RunObserver& observer,
                          const LeaseOwner& owner, const std::function<bool()>& grant,
                          DeviceUsers&& users = {});

}  // namespace hold
