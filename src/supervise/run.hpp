#pragma once

#include <vector>

#include "os/events.hpp"
#include "os/spawn.hpp"
#include "supervise/ending.hpp"
#include "supervise/tree.hpp"

namespace hold {

struct RunRules {
  Duration time;
  Duration grace;
  Duration survive_wait;
  // Whether INT, HUP and TERM end the whole tree, as under the scripts. Otherwise each is passed
  // to the payload, and only TERM starts the grace.
  bool signals_end_tree;
};

class RunObserver {
 public:
  virtual ~RunObserver() = default;

  virtual void started() = 0;
  virtual void time_is_up() = 0;
  virtual void ending_leftovers(const std::vector<os::Process>& processes) = 0;
  virtual void killing(const std::vector<os::Process>& processes) = 0;
  // About once a second. True ends the run, as TERM does.
  virtual bool tick() = 0;
};

struct RunResult {
  Ending ending;
  std::vector<os::Process> survivors;
};

// For a guardian: starts the payload, and watches it until its whole tree is gone.
RunResult supervise(const os::Command& command, os::Events& events, const RunRules& rules,
                    RunObserver& observer);

}  // namespace hold
