#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "os/file.hpp"

// Everything that we say goes through here, a line at a time, with users' text made harmless.
namespace hold::os {

void set_program_name(std::string name);
const std::string& program_name();

// "<program>: <message>" on stderr.
void say(std::string_view message);
void say_bare(std::string_view line);
// On a terminal's stderr: a line that the next one replaces. An empty one takes it away.
void show_live(std::string_view line, std::size_t columns);

// While a device is at stake, a reader who has stopped reading stderr must not stop us. Lines that
// it has no room for are kept, and written by flush_stderr(), which any signal may end.
void never_wait_for_stderr();
void flush_stderr();

class LogFile {
 public:
  // One that `may_hang` is written only while its file system answers.
  LogFile(File file, bool may_hang);
  LogFile(LogFile&&) noexcept;
  LogFile& operator=(LogFile&&) noexcept;
  ~LogFile();

  // A log that cannot be written is no reason to fail a hold.
  void write(std::string_view line) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace hold::os
