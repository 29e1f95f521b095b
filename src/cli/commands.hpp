#pragma once

#include <span>
#include <string>

#include "cli/arguments.hpp"
#include "settings/config.hpp"
#include "turn/exit_code.hpp"

namespace hold {

struct Command {
  std::string_view name;
  Syntax (*syntax)();
  Result<Exit> (*run)(const Arguments&);
};

extern const Command kTake;
extern const Command kGpuHold;
extern const Command kNpuHold;
extern const Command kKeep;

extern const Command kStatus;
extern const Command kPaths;
extern const Command kInside;
extern const Command kConfig;
extern const Command kResume;

// Those that `hold` has besides taking a device.
std::span<const Command* const> subcommands();

// Parses, runs, and reports an error. Returns the exit code, unless the process must end by a
// signal.
int run_command(const Command& command, std::span<const std::string> words);

}  // namespace hold
