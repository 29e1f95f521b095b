// floor DISK MEMORY COMMAND: the least that a hold's protocol needs, with no locks, no config and
// no record: a ticket, a token, two held records and a guardian.

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <utility>

int main(int argc, char** argv) {
  if (argc < 4) return 2;
  const int disk = open(argv[1], O_DIRECTORY | O_CLOEXEC);
  const int memory = open(argv[2], O_DIRECTORY | O_CLOEXEC);
  const std::array files{std::pair{disk, "ticket"}, std::pair{disk, "token"},
                         std::pair{disk, "record"}, std::pair{memory, "record"}};
  for (const auto& [dir, name] : files) {
    if (write(openat(dir, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0644), "text\n", 5) != 5) return 1;
  }
  int status = 0;
  if (fork() != 0) return wait(&status) > 0 && status == 0 ? 0 : 1;
  if (posix_spawnp(nullptr, argv[3], nullptr, nullptr, argv + 3, environ) != 0) return 1;
  wait(&status);
  for (const auto& [dir, name] : files) unlinkat(dir, name, 0);
  _exit(status == 0 ? 0 : 1);
}
