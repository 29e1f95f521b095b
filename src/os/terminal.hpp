#pragma once

#include <termios.h>
#include <optional>

namespace hold::os {

// The terminal's modes, if a command of ours has it to itself: it is our stdin and our stdout, and
// we are in the foreground.
class TerminalModes {
 public:
  static TerminalModes save();
  void restore() const;

 private:
  std::optional<termios> modes_;
};

}  // namespace hold::os
