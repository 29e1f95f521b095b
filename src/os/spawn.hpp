#pragma once

#include <optional>
#include <string>

#include <span>
#include "base/text.hpp"
#include "os/events.hpp"
#include "os/lock.hpp"

namespace hold::os {

struct Command {
  Words arguments;
  Words environment;
  bool empty_stdin = false;
  bool empty_stdout = false;
  bool own_session = false;
  std::optional<Mark> mark{};
  std::span<const File> tags{};  // more descriptors for it to inherit
};

// Where a shell would find `name`, by the PATH in `environment`. Fails with ENOENT, or with the
// reason why what it found cannot be run.
Result<std::string> find_program(const std::string& name, const Words& environment);

// Starts it as a shell would, with the signal mask that our caller gave us, and returns once it has
// exec'd. It is killed if we die. The error's code is ENOENT if there is no such program.
Result<Pid> spawn(const Command& command, const Events& events);

// For a tool of the system, which says for itself what went wrong.
Result<> run_tool(const Words& arguments);

}  // namespace hold::os
