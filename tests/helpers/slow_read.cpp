// Preloaded, it makes a process's first read of the file $SLOW_FILE take $SLOW_MS.

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved
extern "C" ssize_t read(int fd, void* bytes, size_t size) {
  static bool has_waited = false;
  const char* path = std::getenv("SLOW_FILE");
  const char* delay = std::getenv("SLOW_MS");
  struct stat slow {};
  struct stat file {};
  if (!has_waited && path != nullptr && delay != nullptr && stat(path, &slow) == 0 &&
      fstat(fd, &file) == 0 && file.st_dev == slow.st_dev && file.st_ino == slow.st_ino) {
    has_waited = true;
    usleep(static_cast<useconds_t>(std::atol(delay) * 1000));
  }
  return syscall(SYS_read, fd, bytes, size);
}
