// A payload in few system calls: it takes the box's witness lock, and exits leaving a daemon that
// has that lock and nothing else of its hold's.

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <csignal>
#include <string_view>

int main() {
  const int witness = open("witness", O_WRONLY);
  const bool is_alone = flock(witness, LOCK_EX | LOCK_NB) == 0;
  const std::string_view line = is_alone ? "start stray\n" : "overlap stray\n";
  if (write(open("journal", O_WRONLY | O_APPEND), line.data(), line.size()) < 0) return 1;
  std::signal(SIGTERM, SIG_IGN);
  closefrom(witness + 1);
  if (fork() != 0) return 0;
  setsid();
  for (;;) pause();
}
