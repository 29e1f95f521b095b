#pragma once

#include <string>
#include "support/child.hpp"

namespace hold::test {

// A real terminal, with the test at the keyboard.
class Pty {
 public:
  Pty();
  Pty(const Pty&) = delete;
  ~Pty() { hang_up(); }

  // After a command, gives it this terminal.
  std::string redirections() const;
  void type(const std::string& keys) const;
  // Returns what was shown up to the end of `text`. The next call reads on from there.
  std::string await_showing(const std::string& text);
  bool echoes() const;
  void resize(unsigned short rows, unsigned short columns) const;
  void hang_up();

 private:
  int master_;
  std::string unread_;
};

}  // namespace hold::test
