#pragma once

#include <optional>
#include <string>

#include "base/text.hpp"
#include "os/events.hpp"
#include "os/lock.hpp"

namespace hold::os {

struct Command {
  Words arguments;
  Words environment;
  bool empty_stdin = false;
  std::optional<Mark> mark{};
  // The process gets a read-only descriptor of its own on `tag`, with `tag_bytes` locked.
  const File* tag = nullptr;
  Bytes tag_bytes{};
};

// Where a shell would find `name`, by the PATH in `environment`. Fails with ENOENT, or with the
// reason why what it found cannot be run.
Result<std::string> find_program(const std::string& name, const Words& environment);

// A process that is forked and waits for the word to exec, which takes the fork out of the
// hand-off. It is killed when its parent dies, or if it is destroyed without having been started.
class ParkedProcess {
 public:
  static Result<ParkedProcess> park(const Command& command, const Events& events);
  ParkedProcess(ParkedProcess&&) noexcept = default;
  ~ParkedProcess();

  Pid pid() const { return pid_; }
  // `variable` is a NAME=value that was not known earlier, or empty.
  void start(std::string_view variable);

 private:
  ParkedProcess(Pid pid, Fd go) : pid_(pid), go_(std::move(go)) {}

  Pid pid_;
  Fd go_;
};

}  // namespace hold::os
