#pragma once

#include <termios.h>
#include <optional>

namespace hold::os {

struct Screen {
  // If that descriptor is a terminal that knows escape sequences.
  static std::optional<Screen> of(int fd);

  std::size_t columns;
  std::size_t rows;
  bool has_colour;
  bool is_in_foreground;
};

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
