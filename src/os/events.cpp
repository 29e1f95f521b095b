#include "os/events.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <sys/prctl.h>
#include <algorithm>
#include <array>
#include <vector>
#include "os/process.hpp"
#include "os/system.hpp"

namespace hold::os {
namespace {

constexpr std::array kJobControl{SIGTSTP, SIGTTIN, SIGTTOU};
constexpr int kRelayedFromTerminal = 0x686f6c64;
constexpr int kDismissal = kRelayedFromTerminal + 1;

// The terminal reaches a guardian only before its payload is up, so the payload has not had that
// one.
bool is_from_terminal(const signalfd_siginfo& info, bool in_guardian) {
  if (info.ssi_code == SI_QUEUE) return info.ssi_int == kRelayedFromTerminal;
  if (info.ssi_code != SI_KERNEL || in_guardian) return false;
  // A hang-up goes to the session's leader alone.
  if (info.ssi_signo == SIGHUP) return getsid(0) != getpid();
  return info.ssi_signo == SIGINT || info.ssi_signo == SIGQUIT || info.ssi_signo == SIGWINCH;
}

timespec time_until(Instant deadline) {
  const Duration left = std::max<Duration>(deadline - now(), 0s);
  return {whole_seconds(left), (left % 1s).count()};
}

}  // namespace

// CONT takes effect as it is sent, so a timer can send it to a process that is stopped.
Unstoppable::Unstoppable() {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGCONT;
  timer_t timer{};
  if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0) return;
  timer_ = timer;
  const itimerspec every_second{{1, 0}, {1, 0}};
  timer_settime(timer, 0, &every_second, nullptr);
}

Unstoppable::~Unstoppable() {
  if (timer_) timer_delete(*timer_);
}

bool Signal::is_fatal() const {
  struct sigaction action {};
  sigaction(number, nullptr, &action);
  return action.sa_handler != SIG_IGN && number != SIGWINCH && number != SIGURG;
}

Result<Events> Events::take_over_signals() {
  sigset_t ours;
  sigfillset(&ours);
  for (const int stop : kJobControl) sigdelset(&ours, stop);

  Events events;
  events.signals_ = Fd(signalfd(-1, &ours, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!events.signals_) return failure("read", "signals");
  sigprocmask(SIG_BLOCK, &ours, &events.callers_mask_);
  const struct sigaction by_default {};  // an ignored SIGCHLD would discard exit statuses
  sigaction(SIGCHLD, &by_default, &events.callers_child_action_);
  return events;
}

void Events::restore_signals() const {
  sigaction(SIGCHLD, &callers_child_action_, nullptr);
  sigprocmask(SIG_SETMASK, &callers_mask_, nullptr);
}

std::optional<Event> Events::next_signal() const {
  signalfd_siginfo info{};
  if (read(signals_.get(), &info, sizeof info) != sizeof info) return std::nullopt;
  const auto number = static_cast<int>(info.ssi_signo);
  if (number == SIGCHLD) return Event{Event::Kind::kChild};
  if (number == SIGCONT && info.ssi_code == SI_TIMER) return std::nullopt;  // Unstoppable's
  if (number == SIGCONT || (number == SIGIO && info.ssi_code > 0))
    return Event{Event::Kind::kNudge};
  if (info.ssi_code == SI_QUEUE && info.ssi_int == kDismissal)
    return Event{Event::Kind::kDismissed};
  // PIPE and XFSZ from our own writes, which have reported the error already.
  if (info.ssi_code == SI_USER && static_cast<pid_t>(info.ssi_pid) == getpid()) return std::nullopt;
  return Event{Event::Kind::kSignal, {number, is_from_terminal(info, parent_.has_value())}};
}

Event Events::wait(Instant deadline, std::initializer_list<int> readable) {
  std::vector<pollfd> watched{{signals_.get(), POLLIN, 0}};
  for (const auto& [pid, exit] : watched_) watched.push_back({exit.get(), POLLIN, 0});
  for (const int fd : readable) watched.push_back({fd, POLLIN, 0});
  for (;;) {
    if (parent_ && parent_pid() != *parent_) {
      parent_.reset();
      return {Event::Kind::kOrphaned};
    }
    const timespec left = time_until(deadline);
    const int ready =
        ppoll(watched.data(), watched.size(), deadline == kNever ? nullptr : &left, nullptr);
    if (ready == 0) return {Event::Kind::kDeadline};
    if (ready < 0) continue;
    const auto has_ended = [&](const auto& process) {
      return std::ranges::find(watched, process.second.get(), &pollfd::fd)->revents != 0;
    };
    if (std::erase_if(watched_, has_ended) > 0) return {Event::Kind::kDismissed};
    if (watched[0].revents == 0) return {Event::Kind::kReady};
    if (const auto event = next_signal()) return *event;
  }
}

// By pidfd: PR_SET_PDEATHSIG would fire when the caller's thread ends.
Result<> Events::watch_caller() {
  const Pid caller = parent_pid();
  if (caller == Pid{0}) return Error{"the calling process is outside this pid namespace"};
  const bool is_watched = watch(caller);
  // One that adopted us is mostly in another session. So is the guardian of a hold around us.
  const auto parent = Process::find(caller);
  const bool was_adopted = getsid(0) != getpid() &&
                           getsid(0) != getsid(static_cast<pid_t>(caller)) && parent &&
                           !parent->is_a_wrapper();
  if (parent_pid() != caller || was_adopted) return Error{"the calling process has ended already"};
  if (!is_watched)
    return Error{"cannot watch the calling process; it needs Linux 5.3 and a spare descriptor"};
  return {};
}

bool Events::watch(Pid pid) {
  Fd exit = watch_exit(pid);
  if (!exit || !is_alive(pid)) return false;
  watched_[pid] = std::move(exit);
  return true;
}

void Events::tie_to(Pid parent) {
  parent_ = parent;
  sigset_t stops;
  sigemptyset(&stops);
  for (const int stop : kJobControl) sigaddset(&stops, stop);
  sigprocmask(SIG_BLOCK, &stops, nullptr);
  prctl(PR_SET_PDEATHSIG, SIGCONT);
  unstoppable_ = std::make_unique<Unstoppable>();
}

bool Events::parent_was_sent(int signal) const {
  if (!parent_) return false;
  const auto parent = Process::find(*parent_);
  return (parent && parent->has_pending(signal)) || (signal == SIGKILL && parent_pid() != *parent_);
}

void dismiss(Pid child) {
  // A real-time signal is never merged with another that is pending.
  sigqueue(static_cast<pid_t>(child), SIGRTMIN, sigval{.sival_int = kDismissal});
}

void continue_on_news_from(const Fd& reader) {
  fcntl(reader.get(), F_SETOWN, getpid());
  fcntl(reader.get(), F_SETSIG, SIGCONT);
  fcntl(reader.get(), F_SETFL, O_ASYNC);
}

void call_off_continuing(const Fd& reader) {
  fcntl(reader.get(), F_SETFL, 0);
}

void relay(Pid child, Signal signal) {
  sigqueue(static_cast<pid_t>(child), signal.number,
           sigval{.sival_int = signal.from_terminal ? kRelayedFromTerminal : 0});
}

void die_by(int signal) {
  const rlimit no_core{0, 0};  // nothing has crashed
  setrlimit(RLIMIT_CORE, &no_core);
  std::ignore = std::signal(signal, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  kill(getpid(), signal);
  _exit(128 + signal);  // a container's pid 1 is immune to its own signals
}

void exit_now(int code) {
  _exit(code);
}

Fd watch_directory(const Dir& dir) {
  Fd fd(openat(dir.fd(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  constexpr unsigned kChanges = DN_CREATE | DN_DELETE | DN_RENAME | DN_MULTISHOT;
  if (fd && fcntl(fd.get(), F_NOTIFY, kChanges) != 0) fd.close();
  return fd;
}

}  // namespace hold::os
