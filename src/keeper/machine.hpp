#pragma once

#include <optional>
#include "base/back_off.hpp"
#include "schedule/keeper_state.hpp"

namespace hold {

// The keeper's decisions. It is told what happens and when, and touches nothing.
class Machine {
 public:
  struct Rules {
    Duration linger;
    Duration drain;
    Duration idle = kForever;  // any other value starts the server only on demand
    Duration max_away = kForever;
    Duration min_serve{};
    Duration load_time = kForever;
    Duration reload_drain{};  // while no ticket waits
    bool can_sleep = false;
  };

  struct Inputs {
    bool is_wanted = false;  // by a ticket, or by a pause
    bool is_paused = false;
    bool queue_has_changed = false;  // so a ticket may have come and gone unseen
    bool lacks_members = false;      // which others have
    bool a_job_has_started = false;  // since we last had the device
    bool must_leave = false;         // we quit, our files have moved, or a hold wants it cold
    bool must_restart = false;       // for a new config
    bool stop_has_failed = false;    // and blocks the device
  };

  // A launch forks a guardian, which waits for the device and then starts the server. With kQueue
  // it waits at the front of the queue; there may be no guardian yet.
  enum class Order { kNone, kLaunch, kQueue, kSleep, kWake, kDismiss };

  explicit Machine(Rules rules) : rules_(rules) {}
  void set_rules(Instant now, Rules rules);

  KeeperState state() const { return state_; }
  bool is_drained() const { return is_drained_; }
  bool has_guardian() const { return has_guardian_; }
  bool has_device() const { return started_at_.has_value(); }
  bool is_queued() const { return turn_ == Turn::kQueued; }
  // At the latest, if it has its turn.
  std::optional<Instant> turn_ends() const;
  Duration longest_turn() const;
  // A request has waited long enough, and only a job's start is missing.
  bool awaits_a_job(Instant now) const { return owes_a_job_ && now >= turn_due(); }
  std::size_t failures() const { return failures_; }
  bool is_failing() const;
  // For a new server.
  void forget_back_off();

  Order decide(Instant now, const Inputs& inputs);
  // When decide() could next say something new by the clock alone.
  Instant deadline(Instant now) const;

  // Also when it begins to wake.
  void server_started(Instant now);
  void server_woke();
  void server_is_ready(Instant now);
  void server_is_drained() { is_drained_ = state_ == KeeperState::kDraining; }
  // While requests that had waited at the door are in flight, each answer renews the drain.
  void backlog_has_shrunk(Instant now);
  void server_fell_asleep();
  void server_sleeps_on();
  // Whether the front door has a request, waiting or in flight; and since when some have waited.
  void demand_changed(Instant now, bool has_demand, std::optional<Instant> waiting_since = {});
  // Returns the pause before the next try, if it failed.
  std::optional<Duration> guardian_ended(Instant now, bool has_failed);

 private:
  enum class Turn { kNone, kQueued, kRunning };

  void update_turn(Instant now, const Inputs& inputs);
  Order with_server(Instant now, const Inputs& inputs);
  Order without_device(Instant now, const Inputs& inputs);
  Order dismiss();
  void give_device_up();
  bool is_loading() const {
    return state_ == KeeperState::kStarting || state_ == KeeperState::kWaking;
  }
  Instant idle_at() const;
  Instant turn_due() const;
  Instant proved_at() const;

  Rules rules_;
  KeeperState state_ = KeeperState::kWaiting;
  Turn turn_ = Turn::kNone;
  bool owes_a_job_ = false;  // between two turns, so that jobs do not starve either
  bool has_guardian_ = false;
  bool is_told_to_wake_ = false;
  bool has_been_ready_ = false;   // this server, which can therefore be put to sleep
  bool is_overdue_ = false;       // this load
  bool has_missed_load_ = false;  // any since the server was last ready
  bool is_drained_ = false;
  bool has_demand_ = false;
  std::optional<Instant> waiting_since_;
  std::optional<Instant> quiet_since_;
  Instant last_demand_{};
  std::optional<Instant> started_at_;  // while it has the device
  std::optional<Instant> ready_at_;
  Instant state_ends_ = kNever;  // of draining or backing off
  BackOff back_off_;
  std::size_t failures_ = 0;
  Duration served_before_failure_{};
};

}  // namespace hold
