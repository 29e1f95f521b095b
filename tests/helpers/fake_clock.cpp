// Preloaded, it moves the wall clock by the seconds in $BOX/clock.

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <ctime>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  if (syscall(SYS_clock_gettime, clock, time) != 0) return -1;
  const char* box = clock == CLOCK_REALTIME ? std::getenv("BOX") : nullptr;
  if (box == nullptr) return 0;
  std::array<char, 4096> path{};
  std::snprintf(path.data(), path.size(), "%s/clock", box);
  std::array<char, 32> offset{};
  const int file = open(path.data(), O_RDONLY | O_CLOEXEC);
  if (read(file, offset.data(), offset.size() - 1) > 0) time->tv_sec += std::atol(offset.data());
  close(file);
  return 0;
}
