#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "os/process.hpp"
#include "os/system.hpp"

namespace hold {

using Processes = std::vector<os::Process>;

// The pipes and sockets that these have as their stdout or stderr.
Words outputs_of(const Processes& processes);

// Sends TERM so that each process hears of the end once. A launcher passes it on, and many workers
// take a second one for "abort". So a process gets it when its parent has gone, and the rest at
// half the grace. A filter such as `tee` is first given time to reach the end of its input.
class Termination {
 public:
  // `has_settled` if the filters have had that time already.
  Termination(Duration grace, Duration settle, bool has_settled = false)
      : half_time_(after(now(), grace / 2)), settle_(settle), has_settled_(has_settled) {}

  // What reads the job's own stdin is no filter. By default that is ours.
  void set_input(std::optional<std::string> stream) { input_ = std::move(stream); }
  // From somebody else.
  void has_heard(const os::Process& process) { heard_.push_back(process); }

  // Call with those that live whenever one has ended, and at next_step(). While there is a
  // `command`, it alone is asked. Returns whether any was asked.
  bool advance(const Processes& living, std::optional<Pid> command = {});
  Instant next_step() const;

  // All of that, until nobody lives or `deadline`. Returns those that are left.
  Processes finish(const std::function<Processes()>& living, Instant deadline);

 private:
  bool is_a_filter(const os::Process& process) const;
  void find_readers(const Processes& living);
  bool is_due(const os::Process& process, const Processes& living,
              std::optional<Pid> command) const;

  Instant half_time_;
  Duration settle_;
  bool has_settled_;
  std::optional<std::string> input_ = os::stream_of(os::own_pid(), 0);
  Instant last_step_{};
  Instant filters_due_ = kNever;
  std::optional<Processes> at_first_;
  Processes heard_;
  std::map<Pid, Instant> readers_due_;  // of those that have been seen to read from another
};

}  // namespace hold
