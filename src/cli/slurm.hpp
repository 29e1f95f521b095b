#pragma once

#include "base/result.hpp"
#include "cli/arguments.hpp"
#include "settings/config.hpp"
#include "turn/exit_code.hpp"

namespace hold {

// Has srun run the same hold on the node that Slurm picks.
Result<Exit> run_through_slurm(const Arguments& arguments, const Syntax& syntax,
                               const Config& config);

}  // namespace hold
