#include "os/events.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <sys/prctl.h>
#include <algorithm>
#include <array>
#include <vector>
#include "os/system.hpp"

namespace hold::os {
namespace {

constexpr std::array kJobControl{SIGTSTP, SIGTTIN, SIGTTOU};
constexpr int kDismissal = 0x686f6c65;

// A signal is relayed as a real-time signal, so the kernel never merges it with a signal that was
// sent directly. The value holds this tag, the original signal's number and its origin.
constexpr int kRelayTag = 0x686f0000;
constexpr int kFromTerminal = 0x100;
constexpr int kFromManager = 0x200;

int creation_signal() {
  return SIGRTMIN + 2;
}

bool is_from_manager(const signalfd_siginfo& info) {
  const auto sender = info.ssi_signo == SIGTERM
                          ? Process::find(Pid{static_cast<pid_t>(info.ssi_pid)})
                          : std::nullopt;
  return sender && (sender->name == "systemd" || sender->name == "slurmstepd");
}

// A guardian leaves the terminal just after it has started its payload. The payload may have missed
// a signal that came until then, so that signal does not count as coming from the terminal. It is
// better to deliver it twice than never.
bool is_from_terminal(const signalfd_siginfo& info, bool in_guardian) {
  if (info.ssi_code != SI_KERNEL || in_guardian) return false;
  // The kernel sends a hang-up only to the session's leader.
  if (info.ssi_signo == SIGHUP) return getsid(0) != getpid();
  return info.ssi_signo == SIGINT || info.ssi_signo == SIGQUIT || info.ssi_signo == SIGWINCH;
}

// Whether our stdout is the one that sshd gave to the session's first process.
bool stdout_leads_to_sshd() {
  if (!variable("SSH_CONNECTION")) return false;
  Pid below = own_pid();
  for (const Process& ancestor : ancestors()) {
    if (ancestor.name.starts_with("sshd"))
      return stream_of(below, STDOUT_FILENO) == stream_of(own_pid(), STDOUT_FILENO);
    below = ancestor.pid;
  }
  return false;
}

timespec time_until(Instant deadline) {
  const Duration left = std::max<Duration>(deadline - now(), 0s);
  return {whole_seconds(left), (left % 1s).count()};
}

}  // namespace

// CONT takes effect as soon as it is sent, so a timer can use it to continue a stopped process.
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

Result<Fd> Events::with_callers_signals(const std::function<Result<Fd>()>& work) const {
  sigset_t ours;
  sigprocmask(SIG_SETMASK, &callers_mask_, &ours);
  Result<Fd> result = work();
  sigprocmask(SIG_SETMASK, &ours, nullptr);
  return result;
}

std::optional<Event> Events::next_signal() {
  signalfd_siginfo info{};
  if (read(signals_.get(), &info, sizeof info) != sizeof info) return std::nullopt;
  const auto number = static_cast<int>(info.ssi_signo);
  has_read_term_ = has_read_term_ || number == SIGTERM;
  if (number == SIGCHLD) return Event{Event::Kind::kChild};
  if (number == SIGCONT && info.ssi_code == SI_TIMER) return std::nullopt;  // from Unstoppable
  const bool is_creation = number == creation_signal() && info.ssi_code > 0;
  has_seen_creation_ = has_seen_creation_ || is_creation;
  if (number == SIGCONT || (number == SIGIO && info.ssi_code > 0) || is_creation)
    return Event{Event::Kind::kWakeUp};
  if (info.ssi_code == SI_QUEUE && info.ssi_int == kDismissal)
    return Event{Event::Kind::kDismissed};
  if (const int value = info.ssi_int; info.ssi_code == SI_QUEUE && (value & ~0xffff) == kRelayTag) {
    return Event{Event::Kind::kSignal,
                 {value & 0xff, (value & kFromTerminal) != 0, (value & kFromManager) != 0, true}};
  }
  // Skip the PIPE and XFSZ that our own writes cause. The write has already reported the error.
  if (info.ssi_code == SI_USER && static_cast<pid_t>(info.ssi_pid) == getpid()) return std::nullopt;
  return Event{Event::Kind::kSignal,
               {number, is_from_terminal(info, parent_.has_value()), is_from_manager(info)}};
}

Event Events::wait(Instant deadline, std::initializer_list<int> readable) {
  std::vector<pollfd> watched{{signals_.get(), POLLIN, 0}};
  for (const auto& [pid, one] : watched_) watched.push_back({one.exit.get(), POLLIN, 0});
  for (const int fd : readable) watched.push_back({fd, POLLIN, 0});
  for (const int stream : streams_with_reader_) watched.push_back({stream, 0, 0});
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
    const auto ended = std::ranges::find_if(watched_, [&](const auto& one) {
      return std::ranges::find(watched, one.second.exit.get(), &pollfd::fd)->revents != 0;
    });
    if (ended != watched_.end()) {
      const auto event = on_end_of(ended->first);
      return event ? *event : wait(deadline, readable);
    }
    const auto has_lost_reader = [&](int stream) {
      return std::ranges::find(watched, stream, &pollfd::fd)->revents != 0;
    };
    if (std::erase_if(streams_with_reader_, has_lost_reader) > 0)
      return streams_with_reader_.empty() ? Event{Event::Kind::kReadersGone}
                                          : wait(deadline, readable);
    if (watched[0].revents == 0) return {Event::Kind::kReady};
    if (const auto event = next_signal()) return *event;
  }
}

std::optional<Event> Events::on_end_of(Pid pid) {
  const Watched one = std::move(watched_.extract(pid).mapped());
  Event event{Event::Kind::kDismissed};
  // A shell that traps a signal exits with 128+N, just as if the signal had killed it.
  if (const auto status = exit_status_of(one.process, one.exit))
    event.was_killed = status->signal == SIGKILL || asks_to_end(status->code - 128);
  if (one.end != End::kAny && !event.was_killed.value_or(one.end == End::kIfKilledOrUnknown))
    return std::nullopt;
  dismissed_by_.push_back(pid);
  return event;
}

// This uses a pidfd, because PR_SET_PDEATHSIG would already fire when the caller's thread ends.
bool Events::watch(Pid pid, End end) {
  Fd exit = watch_exit(pid);
  if (!exit || !is_alive(pid)) return false;
  watched_[pid] = {Process::find(pid).value_or(Process{}), std::move(exit), end};
  return true;
}

void Events::watch_readers() {
  if (!streams_with_reader_.empty() || !Signal{SIGHUP}.is_fatal()) return;
  if (!stream_of(own_pid(), STDOUT_FILENO) || !stream_of(own_pid(), STDERR_FILENO)) return;
  streams_with_reader_ = {STDOUT_FILENO};
  // When a client of a shared connection (ControlMaster) dies, sshd closes only stdout.
  if (!stdout_leads_to_sshd()) streams_with_reader_.push_back(STDERR_FILENO);
}

bool Events::was_sent_term() const {
  sigset_t pending;
  return has_read_term_ || (sigpending(&pending) == 0 && sigismember(&pending, SIGTERM) == 1);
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

void continue_when_readable(const Fd& reader) {
  fcntl(reader.get(), F_SETOWN, getpid());
  fcntl(reader.get(), F_SETSIG, SIGCONT);
  fcntl(reader.get(), F_SETFL, O_ASYNC);
}

void cancel_continue(const Fd& reader) {
  fcntl(reader.get(), F_SETFL, 0);
}

// A signal that should end the child travels as SIGRTMIN, because that also cuts short the child's
// wait for a Helper. Any other signal travels as SIGRTMIN+1.
void relay(Pid child, Signal signal) {
  const int value = kRelayTag | signal.number | (signal.from_terminal ? kFromTerminal : 0) |
                    (signal.from_manager ? kFromManager : 0);
  const int carrier = SIGRTMIN + (asks_to_end(signal.number) && signal.is_fatal() ? 0 : 1);
  if (sigqueue(static_cast<pid_t>(child), carrier, sigval{.sival_int = value}) != 0)
    signal_child(child, signal.number);
}

void stop_ignoring(int signal) {
  std::ignore = std::signal(signal, SIG_DFL);
}

void reset_signals() {
  for (int signal = 1; signal < SIGRTMIN; ++signal) std::ignore = std::signal(signal, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

void die_by(int signal) {
  prctl(PR_SET_DUMPABLE, 0);  // no core dump, because we have not crashed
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

Fd watch_for_creation(const Dir& dir) {
  Fd fd(openat(dir.fd(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (fd && (fcntl(fd.get(), F_SETSIG, creation_signal()) != 0 ||
             fcntl(fd.get(), F_NOTIFY, DN_CREATE) != 0))
    fd.close();
  return fd;
}

}  // namespace hold::os
