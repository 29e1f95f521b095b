#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/result.hpp"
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
extern const Command kLogs;
extern const Command kWait;
extern const Command kRerun;
extern const Command kList;
extern const Command kGuardPolicy;

// Those that `hold` has besides taking a device.
std::span<const Command* const> subcommands();

// Parses, runs, and reports an error. Returns the exit code, unless the process must end by a
// signal.
int run_command(const Command& command, std::span<const std::string> words);

// `--man` and `--completion SHELL`, made from the same tables as `--help`.
Result<Exit> print_for_installer(const Command& command, std::span<const std::string> words);

Result<std::string> completion_script(const Command& command, std::string_view shell);

// "hold" for the main command, "hold-status" for `hold status`.
std::string page_name(const Command& command);
// Only the main command has any.
std::span<const Command* const> subcommands_of(const Command& command);

Result<Exit> run_detached(const Words& devices, const Arguments& arguments, const Config& config);

// Has srun run the same hold on the node that Slurm picks.
Result<Exit> run_through_slurm(const Arguments& arguments, const Syntax& syntax,
                               const Config& config);

}  // namespace hold
