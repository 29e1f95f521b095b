#include "support/pty.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>
#include <array>
#include <cstdlib>
#include <stdexcept>
#include <utility>

namespace hold::test {

Pty::Pty() : master_(posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)) {
  if (master_ < 0 || unlockpt(master_) != 0) throw std::runtime_error("cannot open a pty");
  resize(24, 200);
}

std::string Pty::redirections() const {
  return std::string(" <>") + ptsname(master_) + " >&0 2>&0";
}

void Pty::type(const std::string& keys) const {
  if (write(master_, keys.data(), keys.size()) != std::ssize(keys))
    throw std::runtime_error("cannot type");
}

std::string Pty::await_showing(const std::string& text) {
  try {
    await("", [&] {
      std::array<char, 4096> chunk{};
      const ssize_t got = read(master_, chunk.data(), chunk.size());
      if (got > 0) unread_.append(chunk.data(), got);
      return unread_.find(text) != std::string::npos;
    });
  } catch (const std::runtime_error&) {
    throw std::runtime_error("'" + text + "' never came; the terminal shows:\n" + unread_);
  }
  const std::size_t end = unread_.find(text) + text.size();
  return std::exchange(unread_, unread_.substr(end)).substr(0, end);
}

bool Pty::echoes() const {
  termios modes{};
  return tcgetattr(master_, &modes) == 0 && (modes.c_lflag & ECHO) != 0;
}

void Pty::resize(unsigned short rows, unsigned short columns) const {
  const winsize size{rows, columns, 0, 0};
  ioctl(master_, TIOCSWINSZ, &size);
}

void Pty::hang_up() {
  if (master_ >= 0) close(std::exchange(master_, -1));
}

}  // namespace hold::test
