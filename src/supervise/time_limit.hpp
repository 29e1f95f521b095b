#pragma once

#include <algorithm>

#include "supervise/run.hpp"

namespace hold {

// The limit on a command or a lease, which may grow. It tells the observer before and at its end.
class TimeLimit {
 public:
  TimeLimit(Duration first, RunObserver& observer) : first_(first), observer_(observer) {
    set(first);
  }

  Instant deadline() const { return after(started_, limit_); }
  Instant next_look() const { return std::min(warn_at_, deadline()); }

  bool is_up() {
    if (const Duration limit = observer_.time_limit(first_); limit != limit_) set(limit);
    if (now() >= deadline()) {
      observer_.time_is_up(limit_);
      return true;
    }
    if (now() >= warn_at_) {
      warn_at_ = kNever;
      observer_.time_runs_out(deadline() - now());
    }
    return false;
  }

 private:
  // The warning comes a tenth of the limit before it.
  void set(Duration limit) {
    limit_ = limit;
    const auto notice = std::clamp<Duration>(limit / 10, std::min<Duration>(limit / 4, 10s), 10min);
    warn_at_ = deadline() == kNever ? kNever : deadline() - notice;
  }

  Duration first_;
  RunObserver& observer_;
  Instant started_ = now();
  Duration limit_{};
  Instant warn_at_;
};

}  // namespace hold
