#pragma once

#include "base/result.hpp"
#include "cli/arguments.hpp"
#include "request/exit_code.hpp"
#include "settings/config.hpp"

namespace hold {

// Has srun run the same hold on the node that Slurm picks.
Result<Exit> run_through_slurm(const Arguments& arguments, const Syntax& syntax,
                               const Config& config);

}  // namespace hold
