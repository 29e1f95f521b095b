#include "os/group_signals.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/limits.hpp"
#include "os/children.hpp"
#include "os/helper.hpp"
#include "os/process.hpp"

namespace hold::os {
namespace {

// Static, since the helper may still run after its object has gone.
struct Shared {
  alignas(16) std::array<char, 16 * limits::kKiB> stack;
  pid_t parent;
  int orders;
} shared;

// None of these calls can fail, which would change the errno that we share.
[[gnu::no_sanitize_address]] int group_signals(void* /*nothing*/) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != shared.parent) return 0;
  prctl(PR_SET_NAME, Helper::kName.data());
  for (unsigned char signal = 0; syscall(SYS_read, shared.orders, &signal, 1) == 1;)
    std::ignore = std::signal(signal, SIG_IGN);  // drops the pending one, and blocks the next
  return 0;
}

}  // namespace

GroupSignals::GroupSignals() : group_{getpgrp()}, orders_(Pipe::open().value_or({})) {
  if (!orders_.reader) return;
  shared.parent = getpid();
  shared.orders = orders_.reader.get();
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &before);
  // With no signal for its end, a wait for any child does not see it.
  const int pid =
      clone(group_signals, shared.stack.end(), CLONE_VM | CLONE_FILES | CLONE_FS, nullptr);
  sigprocmask(SIG_SETMASK, &before, nullptr);
  if (pid > 0) add_helper(pid_.emplace(Pid{pid}));
}

// It is reaped by end_helpers().
GroupSignals::~GroupSignals() {
  orders_.reader.release();
  orders_.writer.release();
}

void GroupSignals::end() const {
  if (pid_ && is_helper(*pid_)) signal_child(*pid_, SIGKILL);
}

bool GroupSignals::has_seen(int signal, Duration timeout) const {
  const Process process{.pid = pid_.value_or(Pid{}), .name = {}};
  for (const Instant limit = now() + timeout; !process.has_pending(signal); usleep(1000)) {
    if (now() >= limit) return false;
  }
  return true;
}

void GroupSignals::forget(int signal) const {
  write_all(orders_.writer.get(), std::string(1, static_cast<char>(signal)));
  for (const Instant limit = now() + 20ms; has_seen(signal) && now() < limit;) usleep(100);
}

}  // namespace hold::os
