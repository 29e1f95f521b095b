#include "os/terminal.hpp"

#include <unistd.h>

namespace hold::os {
namespace {

bool is_ours() {
  return tcgetpgrp(STDIN_FILENO) == getpgrp() && isatty(STDOUT_FILENO) == 1;
}

}  // namespace

TerminalModes TerminalModes::save() {
  TerminalModes saved;
  if (termios modes{}; is_ours() && tcgetattr(STDIN_FILENO, &modes) == 0) saved.modes_ = modes;
  return saved;
}

void TerminalModes::restore() const {
  if (modes_ && is_ours()) tcsetattr(STDIN_FILENO, TCSANOW, &*modes_);
}

}  // namespace hold::os
