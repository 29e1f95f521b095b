// payload WORK DAEMON: the independent witness. It takes a lock of its own, notes in the journal
// whether that was free, and works for WORK microseconds. With DAEMON above 0 it first leaves a
// daemon that hides as well as it can, and keeps that lock for so many microseconds.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

// A byte for each member of the NPU, and one for the GPU.
bool lock_what_we_hold(int witness) {
  const char* members = std::getenv("HOLD_MEMBERS");
  const char* devices = std::getenv(std::getenv("USES") != nullptr ? "USES" : "HOLD_DEVICES");
  const std::string held = devices != nullptr ? devices : "npu";
  std::string bytes = held.find("gpu") != std::string::npos ? "g" : "";
  if (held != "gpu") bytes += members != nullptr ? members : "012";
  bool is_alone = true;
  for (const char byte : bytes) {
    struct flock lock {
      F_WRLCK, SEEK_SET, byte, 1, 0
    };
    if (byte != ',' && fcntl(witness, F_OFD_SETLK, &lock) != 0) is_alone = false;
  }
  return is_alone;
}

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
    const bool is_alone = lock_what_we_hold(witness);
    const char* id = std::getenv("HOLD_ID");
    const char* label = std::getenv("GPU_HOLD_HELD_LABEL");
    // A kill can tear a write that crosses a page, and lines of 64 bytes never do.
    dprintf(open("journal", O_WRONLY | O_APPEND), "%-7s %-31s %-15s %7d\n",
            is_alone ? "start" : "overlap", label != nullptr ? label : "-",
            id != nullptr ? id : "-", getpgrp());
    if (std::atoi(argv[2]) > 0) leave_daemon(witness, argv[0], argv[2]);
  }
  return usleep(static_cast<useconds_t>(std::atoi(argv[1])));
}
