#pragma once

#include <unistd.h>

#include <sstream>

#include "support/rig.hpp"

namespace hold::test {

class Detached : public Rig {
 protected:
  static constexpr const char* kStore = "home/.local/state/hold/jobs/";

  // Returns the ids.
  Lines submit(const std::string& options, const std::string& hold = "hold npu") {
    const Output output = run(hold + " --detach " + options);
    EXPECT_THAT(output, Exits(0));
    return lines_of(output.out);
  }

  // The last with that label.
  Json batch(const std::string& label, const std::string& device = "npu") {
    Json found;
    const Json all = status(device);
    for (const Json& one : all["jobs"]) found = one["label"] == label ? one : found;
    return found;
  }

  // As a power cut would: no process of ours gets to write a word.
  static void cut_the_power() {
    stop_descendants(getpid());
    kill_descendants();
  }

 private:
  static void stop_descendants(pid_t parent) {
    const std::string pid = std::to_string(parent);
    std::istringstream children(contents("/proc/" + pid + "/task/" + pid + "/children"));
    for (pid_t child = 0; children >> child; stop_descendants(child)) kill(child, SIGSTOP);
  }
};

}  // namespace hold::test
