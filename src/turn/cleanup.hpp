#pragma once

#include <span>
#include "supervise/run.hpp"
#include "turn/turn.hpp"

namespace hold {

// The config's `cleanup` command, which must succeed between one hold and the next.

struct CleanupResult {
  RunResult run;
  std::optional<std::string> failure;  // "its clean-up exited 1"
};

// Runs it as a part of `hold`, so that recovery finds whatever it leaves.
CleanupResult run_cleanup(const Turn& turn, const HeldText& hold, std::span<const os::File> tags,
                          RunRules::Signals signals, RunObserver& observer);

// For a held record that needs a clean-up and has no owner.
std::string why_blocked(const HeldText& hold);
// If the device has such a record. It only looks.
std::optional<std::string> why_blocked(const Paths& paths);

}  // namespace hold
