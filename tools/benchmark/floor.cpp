// floor DISK MEMORY COMMAND: the least that a hold's protocol needs, with no order, no config and
// no record: a ticket, a guardian, one lock, a token and two held records.

#include <fcntl.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <utility>

namespace {

bool create(int dir, const char* name) {
  return write(openat(dir, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0644), "text\n", 5) == 5;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 4) return 2;
  const int disk = open(argv[1], O_DIRECTORY | O_CLOEXEC);
  const int memory = open(argv[2], O_DIRECTORY | O_CLOEXEC);
  std::array<char, 16> ticket{};
  std::to_chars(ticket.begin(), ticket.end(), getpid());
  if (!create(disk, ticket.data())) return 1;
  int status = 0;
  if (fork() != 0) return wait(&status) > 0 && status == 0 ? 0 : 1;

  const int lock = openat(disk, "floor", O_RDONLY | O_CREAT | O_CLOEXEC, 0644);
  if (flock(lock, LOCK_EX) != 0) return 1;
  const std::array files{std::pair{disk, "token"}, std::pair{disk, "record"},
                         std::pair{memory, "record"}};
  for (const auto& [dir, name] : files) {
    if (!create(dir, name)) return 1;
  }
  if (posix_spawnp(nullptr, argv[3], nullptr, nullptr, argv + 3, environ) != 0) return 1;
  wait(&status);
  for (const auto& [dir, name] : files) unlinkat(dir, name, 0);
  unlinkat(disk, ticket.data(), 0);
  flock(lock, LOCK_UN);
  _exit(status == 0 ? 0 : 1);
}
