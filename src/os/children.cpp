#include "os/children.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "os/fd.hpp"

namespace hold::os {
namespace {

ExitStatus decode(int status) {
  if (WIFSIGNALED(status)) return {128 + WTERMSIG(status), WTERMSIG(status)};
  return {WEXITSTATUS(status), 0};
}

Duration duration_of(timeval time) {
  return time.tv_sec * 1s + time.tv_usec * 1us;
}

}  // namespace

Result<Pid> fork_into(const std::function<void()>& body) {
  const pid_t child = fork();
  if (child < 0) return failure("start", "a process");
  if (child > 0) return Pid{child};
  [&]() noexcept { body(); }();  // an exception must not unwind into the parent's frames
  _exit(0);
}

void adopt_orphans() {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
}

void leave_session() {
  setsid();
}

void set_process_name(const char* name) {
  prctl(PR_SET_NAME, name);
}

bool has_children() {
  siginfo_t info{};
  return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

bool reap_children(const std::function<void(Pid, ExitStatus)>& ended) {
  for (;;) {
    int status = 0;
    const pid_t child = waitpid(-1, &status, WNOHANG | __WALL);
    if (child <= 0) return child == 0;
    ended(Pid{child}, decode(status));
  }
}

void await_child(Duration patience) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, SIGCHLD);
  const timespec limit{whole_seconds(patience), (patience % 1s).count()};
  sigtimedwait(&only, nullptr, &limit);
}

Usage usage_of_children() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  return {duration_of(usage.ru_utime) + duration_of(usage.ru_stime),
          static_cast<std::uint64_t>(usage.ru_maxrss) * 1024};
}

void signal_child(Pid child, int signal) {
  kill(static_cast<pid_t>(child), signal);
}

void kill_group_of(Pid child) {
  kill(-static_cast<pid_t>(child), SIGKILL);
}

std::optional<ExitStatus> reap_child(Pid child) {
  int status = 0;
  if (waitpid(static_cast<pid_t>(child), &status, WNOHANG) <= 0) return std::nullopt;
  return decode(status);
}

void continue_if_stopped(Pid child) {
  siginfo_t info{};
  const bool asked = waitid(P_PID, static_cast<id_t>(child), &info, WSTOPPED | WNOHANG) == 0;
  if (asked && info.si_pid != 0) signal_child(child, SIGCONT);
}

}  // namespace hold::os
