#include "os/standard_input.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <sys/ioctl.h>
#include "os/file.hpp"

namespace hold::os {

bool stdin_is_redirected() {
  struct stat input {};
  return fstat(STDIN_FILENO, &input) == 0 && !S_ISCHR(input.st_mode);
}

bool stdin_has_data() {
  int bytes = 0;
  return ioctl(STDIN_FILENO, FIONREAD, &bytes) == 0 && bytes > 0;
}

void make_stdin_unreadable() {
  dup2(Fd(::open("/dev/null", O_WRONLY | O_CLOEXEC)).get(), STDIN_FILENO);
}

Result<> replace_stdin(std::string_view bytes) {
  const File file = TRY(open_in_memory("input"));
  TRY(file.write(bytes));
  dup2(TRY(file.reopen_to_read()).fd(), STDIN_FILENO);
  return {};
}

}  // namespace hold::os
