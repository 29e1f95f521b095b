#pragma once

#include <optional>
#include <string_view>
#include "base/back_off.hpp"

namespace hold {

enum class KeeperState { kWaiting, kStarting, kServing, kDraining, kStopping, kBackingOff };

std::string_view name_of(KeeperState state);

// The keeper's decisions. It is told what happens and when, and touches nothing.
class Machine {
 public:
  struct Rules {
    Duration linger;
    Duration drain;
    Duration idle = kForever;  // any other value starts the server only on demand
  };

  struct Inputs {
    bool is_wanted = false;          // by a ticket
    bool queue_has_changed = false;  // so a ticket may have come and gone unseen
    bool must_leave = false;         // we quit, or our files have moved
    bool stop_has_failed = false;    // and blocks the device
  };

  // A launch forks a guardian, which waits for the device and then starts the server.
  enum class Order { kNone, kLaunch, kDismiss };

  Machine(Rules rules, Instant now) : rules_(rules), quiet_since_(now) {}

  KeeperState state() const { return state_; }
  bool is_drained() const { return is_drained_; }
  bool has_guardian() const { return has_guardian_; }

  Order decide(Instant now, const Inputs& inputs);
  // When decide() could next say something new by the clock alone.
  Instant deadline(Instant now) const;

  void server_started(Instant now);
  void server_is_ready();
  void server_is_drained() { is_drained_ = state_ == KeeperState::kDraining; }
  // Whether the front door has a request, waiting or in flight.
  void demand_changed(Instant now, bool has_demand);
  // Returns the pause before the next try, if it failed.
  std::optional<Duration> guardian_ended(Instant now, bool has_failed);

 private:
  Order without_server(Instant now, const Inputs& inputs);
  Order dismiss();
  Instant idle_at() const;

  Rules rules_;
  KeeperState state_ = KeeperState::kWaiting;
  bool has_guardian_ = false;
  bool is_drained_ = false;
  bool has_demand_ = false;
  Instant quiet_since_;
  Instant last_demand_{};
  std::optional<Instant> started_at_;
  Instant state_ends_ = kNever;  // of draining or backing off
  BackOff back_off_;
};

}  // namespace hold
