// Preloaded, it makes a process's first read of the file $SLOW_SENSOR take $SLOW_SENSOR_MS.

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved
extern "C" ssize_t read(int fd, void* bytes, size_t size) {
  static bool is_awake = false;
  const char* path = std::getenv("SLOW_SENSOR");
  const char* delay = std::getenv("SLOW_SENSOR_MS");
  struct stat sensor {};
  struct stat file {};
  if (!is_awake && path != nullptr && delay != nullptr && stat(path, &sensor) == 0 &&
      fstat(fd, &file) == 0 && file.st_dev == sensor.st_dev && file.st_ino == sensor.st_ino) {
    is_awake = true;
    usleep(static_cast<useconds_t>(std::atol(delay) * 1000));
  }
  return syscall(SYS_read, fd, bytes, size);
}
