// payload FILE MICROSECONDS: sleeps that long, and appends its first and last time stamp to FILE.

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <ctime>

namespace {

std::int64_t nanoseconds() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

int main(int argc, char** argv) {
  const std::int64_t first = nanoseconds();
  if (argc != 3) return 2;
  const int file = open(argv[1], O_WRONLY | O_APPEND | O_CREAT, 0644);
  const auto work = static_cast<useconds_t>(std::strtoul(argv[2], nullptr, 10));
  if (work > 0) usleep(work);
  const std::array stamps{first, nanoseconds()};
  return write(file, stamps.data(), sizeof stamps) == sizeof stamps ? 0 : 1;
}
