#pragma once

#include <span>
#include <string>

#include "cli/arguments.hpp"
#include "request/exit_code.hpp"
#include "settings/config.hpp"

namespace hold {

struct Command {
  std::string_view name;
  std::string_view brief;  // for a list of commands
  Syntax (*syntax)();
  Result<Exit> (*run)(const Arguments&);
  std::string_view on_failure{};  // for stdout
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
extern const Command kAcquire;
extern const Command kRelease;
extern const Command kPause;
extern const Command kCancel;
extern const Command kExtend;
extern const Command kHistory;
extern const Command kReport;
extern const Command kMetrics;
extern const Command kDoctor;
extern const Command kInit;
extern const Command kList;

// Those that `hold` has besides taking a device.
std::span<const Command* const> subcommands();

// Parses, runs, and reports an error. Returns the exit code, unless the process must end by a
// signal.
int run_command(const Command& command, std::span<const std::string> words);

}  // namespace hold
