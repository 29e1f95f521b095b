#pragma once

#include <variant>
#include <vector>

#include "os/process.hpp"

// These events describe what happens to a supervised command. The supervisor only reports them. Its
// RunObserver decides what to print and what else to do.
namespace hold::event {

struct Started {};
// The start command of a server that something else runs has succeeded.
struct ServiceIsUp {};
struct TimeRunsOut {
  Duration left;
};
struct TimeIsUp {
  Duration limit;
};
// We have been sent INT, TERM or HUP, which is about to be passed on.
struct AskedToEnd {
  int signal;
};
// The process that called `hold` has ended, so the command is about to be ended too.
struct CallerEnded {};
// Nobody reads the command's output any more.
struct ReadersGone {};
// The command has been stopped, or continued.
struct StopChanged {
  Pid command;
  bool is_stopped;
};
struct Crashed {
  os::ExitStatus status;
};
// The command has been asked to end, and has its grace period from now.
struct GraceBegins {};
// The command has exited, and these leftover processes get TERM.
struct EndingLeftovers {
  std::vector<os::Process> processes;
};
// These processes have outlasted the grace period.
struct Killing {
  std::vector<os::Process> processes;
};
// The rest of the tree is about to be killed.
struct AboutToKillTree {};
// These processes are left running because of `spare`.
struct Spared {
  std::vector<os::Process> processes;
};

}  // namespace hold::event

namespace hold {

using RunEvent =
    std::variant<event::Started, event::ServiceIsUp, event::TimeRunsOut, event::TimeIsUp,
                 event::AskedToEnd, event::CallerEnded, event::ReadersGone, event::StopChanged,
                 event::Crashed, event::GraceBegins, event::EndingLeftovers, event::Killing,
                 event::AboutToKillTree, event::Spared>;

}  // namespace hold
