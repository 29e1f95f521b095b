#pragma once

#include <optional>

#include "device/hardware.hpp"

namespace hold {

// The GPUs that Slurm has given the job that we run in.
struct SlurmGpus {
  // Nothing outside a job with GPUs. Slurm's variables have GRES numbers, which count the lines of
  // gres.conf and not the box's cards. Where it cannot be told which cards they are, an error.
  static Result<std::optional<SlurmGpus>> find(const Hardware& hardware, const Settings& settings);

  Words members;
  bool keeps_mask;  // Slurm's fits its cgroup, or names the cards by UUID
};

}  // namespace hold
