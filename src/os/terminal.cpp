#include "os/terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include "os/system.hpp"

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

std::optional<Screen> Screen::of(int fd) {
  winsize size{};
  if (ioctl(fd, TIOCGWINSZ, &size) != 0 || variable("TERM") == "dumb") return std::nullopt;
  // A guardian stays in our process group for as long as it waits.
  const pid_t foreground = tcgetpgrp(fd);
  return Screen{size.ws_col > 0 ? size.ws_col : 200U, size.ws_row > 0 ? size.ws_row : 50U,
                !variable("NO_COLOR"), foreground < 0 || foreground == getpgrp()};
}

}  // namespace hold::os
