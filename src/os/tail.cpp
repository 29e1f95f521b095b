#include "os/tail.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/limits.hpp"
#include "os/mounts.hpp"

namespace hold::os {

Result<Tail> Tail::open(const std::string& path, From from) {
  Fd fd(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY));
  if (!fd) return Error{concat("cannot read ", path, ": ", std::strerror(errno)), errno};
  Tail tail(File(std::move(fd), path));
  if (tail.file_.info().is_directory()) return failure("read", path, EISDIR);
  if (from == From::kEnd) lseek(tail.file_.fd(), 0, SEEK_END);
  return tail;
}

Words Tail::news() {
  const int fd = file_.fd();
  if (!answers(fd)) return {};
  if (const FileInfo info = file_.info();
      info.is_regular() && lseek(fd, 0, SEEK_CUR) > static_cast<off_t>(info.size))
    lseek(fd, 0, SEEK_SET);
  std::array<char, 16 * limits::kKiB> chunk;  // the kernel drops a record that does not fit
  while (unread_.size() < 64 * limits::kMiB) {
    const ssize_t got = read(fd, chunk.data(), chunk.size());
    if (got > 0) {
      unread_.append(chunk.data(), static_cast<std::size_t>(got));
    } else if (got < 0 && errno == EPIPE) {
      has_lost_lines_ = true;
    } else {
      break;
    }
  }
  return take_whole_lines(unread_);
}

}  // namespace hold::os
