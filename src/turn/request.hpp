#pragma once

#include <optional>
#include <string>

#include "settings/paths.hpp"
#include "settings/table.hpp"

namespace hold {

// The name that we were called by, which sets the wording, the exit codes and the defaults.
enum class Program { kHold, kGpuHold, kNpuHold, kKeeper };

enum class Verbosity { kQuiet, kNormal, kVerbose };

// What the caller asked for, checked and with every setting resolved.
struct Request {
  bool is_script() const { return program == Program::kGpuHold || program == Program::kNpuHold; }

  Program program = Program::kHold;
  Verbosity verbosity = Verbosity::kNormal;
  PathQuery where;
  Paths paths;  // as they resolved at the start
  Settings settings;
  std::optional<std::string> label;
  Words assignments;  // the NAME=value words before the command
  Words command;
  bool reenter = false;
};

}  // namespace hold
