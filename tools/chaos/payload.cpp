// payload WORK DAEMON: the independent witness. It takes a lock of its own, notes in the journal
// whether that was free, and works for WORK microseconds. With DAEMON above 0 it first leaves a
// daemon that hides as well as it can, and keeps that lock for so many microseconds.

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace {

void leave_daemon(int witness, char* program, char* lifetime) {
  if (fork() != 0) return;
  setsid();
  if (fork() != 0) _exit(0);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGQUIT}) std::signal(signal, SIG_IGN);
  dup2(witness, 0);
  closefrom(1);
  std::array<char*, 3> arguments{program, lifetime, nullptr};
  execve("/proc/self/exe", arguments.data(), &arguments.back());
  _exit(1);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  if (argc == 3) {
    const int witness = open("witness", O_WRONLY);
    const bool is_alone = flock(witness, LOCK_EX | LOCK_NB) == 0;
    const char* id = std::getenv("HOLD_ID");
    const char* label = std::getenv("GPU_HOLD_HELD_LABEL");
    dprintf(open("journal", O_WRONLY | O_APPEND), "%s %s %s %d\n", is_alone ? "start" : "overlap",
            label != nullptr ? label : "-", id != nullptr ? id : "-", getpgrp());
    if (std::atoi(argv[2]) > 0) leave_daemon(witness, argv[0], argv[2]);
  }
  return usleep(static_cast<useconds_t>(std::atoi(argv[1])));
}
