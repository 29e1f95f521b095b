#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "base/units.hpp"
#include "os/fd.hpp"

namespace hold::os {

// Puts a pipe in the place of stdout or stderr, and a child process that always reads it. Whatever
// becomes of the real destination, no process that inherits the stream gets SIGPIPE or an error.
class OutputRelay {
 public:
  // It runs in the child, where stderr is what the first of the streams was.
  using Sink = std::function<void(std::string_view)>;

  static Result<OutputRelay> start(const std::vector<int>& streams, const Sink& sink);
  // For each of stdout and stderr that is a pipe or a socket. Once its reader has gone, the output
  // is dropped.
  static Result<std::vector<OutputRelay>> for_piped_streams();

  OutputRelay(OutputRelay&&) noexcept = default;
  // Puts the streams back, and gives the child a moment to pass on the rest.
  ~OutputRelay();

 private:
  struct Replaced {
    int stream;
    Fd original;
  };

  explicit OutputRelay(Pid child) : child_(child) {}

  Pid child_;
  std::vector<Replaced> replaced_;
};

// For a process that outlives its caller, who may be reading a pipe to its end. The standard
// streams become /dev/null, and only the descriptors that this program has opened stay open.
void let_go_of_inherited_descriptors();

}  // namespace hold::os
