#pragma once

#include <csignal>
#include <initializer_list>
#include <optional>

#include "base/time.hpp"
#include "base/units.hpp"
#include "os/dir.hpp"

namespace hold::os {

struct Signal {
  // Whether it would have ended this process, had we not been reading our signals.
  bool is_fatal() const;

  int number = 0;
  bool from_terminal = false;  // and so the whole process group has it already
};

struct Event {
  enum class Kind {
    kSignal,
    kOrphaned,  // the lifeline was cut
    kChild,     // a child stopped or ended
    kNudge,     // a watched directory changed, or we were continued
    kReady,     // one of the descriptors is readable
    kDeadline,
  };
  Kind kind;
  Signal signal{};
};

// The one place where a process of ours sleeps. Signals arrive here as events; there are no
// handlers. The signals that stop a job are left alone, so that Ctrl-Z works.
class Events {
 public:
  static Result<Events> take_over_signals();

  // Negative descriptors are skipped.
  Event wait(Instant deadline, std::initializer_list<int> readable = {}) const;

  // `fd` is the writing end of a pipe; it is cut when the last reader is gone.
  void set_lifeline(int fd) { lifeline_ = fd; }
  // In a forked child, just before exec.
  void restore_signals() const;

 private:
  std::optional<Event> next_signal() const;

  Fd signals_;
  int lifeline_ = -1;
  sigset_t callers_mask_{};
  struct sigaction callers_child_action_ {};
};

// Makes this process deaf to Ctrl-Z. Events::restore_signals undoes it for a child.
void block_job_control();

// Passes a signal to our own unreaped child, with its origin.
void relay(Pid child, Signal signal);
[[noreturn]] void die_by(int signal);
// Without the destructors of statics: they have nothing to give back, and are slow to page in.
[[noreturn]] void exit_now(int code);

// Nudges this process whenever a name in `dir` appears or goes, until the descriptor is closed.
// This is dnotify: unlike inotify it has no per-user limit, and closing it costs nothing. Where the
// kernel lacks it, the descriptor is closed and callers live by their timers.
Fd watch_directory(const Dir& dir);

}  // namespace hold::os
