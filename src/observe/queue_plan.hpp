#pragma once

#include <set>

#include "device/hardware.hpp"
#include "queue/entry.hpp"
#include "schedule/place.hpp"
#include "schedule/start_plan.hpp"
#include "settings/paths.hpp"

// A queue's tickets and holders as the values that StartPlan decides by.
namespace hold {

using Members = std::vector<Share>;
// One for the whole device, if it is no pool.
Members members_of(const Hardware& hardware);

// Of `chosen` among `members`. None if another config spells any of them differently.
Indices indices_of(const Words& chosen, const Members& members);

struct QueuedTicket {
  static QueuedTicket of(const Entry& entry) { return {entry.name, entry.info->owner, entry.text}; }

  std::string name;
  Uid account;
  TicketText text;
};

bool has_started(const Entry& ticket, const std::vector<Held>& holders);
Job job_of(const QueuedTicket& ticket, const Members& members);
Running running_of(const Held& held, const Members& members);
// Those among `names` that are not due yet, and whose `hold` lives and is not stopped.
std::vector<QueuedTicket> read_bookings(const os::Dir& queue, const Words& names);

class QueuePlan {
 public:
  QueuePlan(const Paths& paths, Members members, const Occupancy& occupancy,
            std::vector<QueuedTicket> bookings);

  // In the order of the queue. Nothing if that ticket does not wait, or is stopped or gated.
  std::optional<Verdict> add(const os::Dir& queue, const std::string& name);
  Verdict add(const QueuedTicket& ticket);
  // What add() would say.
  Verdict judge(const QueuedTicket& ticket);

  // Unless it only has to wait for members or for its turn.
  std::optional<Blocker> blocker_for(const QueuedTicket& ticket, const Verdict& verdict) const;
  // The first that has to wait: the head, or one that a booking or its account's limit keeps back.
  const std::optional<QueuedTicket>& first_waiter() const { return first_waiter_; }
  const std::optional<QueuedTicket>& head() const { return head_; }
  const std::vector<QueuedTicket>& bookings() const { return bookings_; }
  // A ticket has started since the holders were read.
  bool is_outdated() const { return is_outdated_; }
  bool must_yield(std::string_view hold_id) const;
  bool needs_keeper_out(const Verdict& verdict, std::size_t count) const;
  const StartPlan& plan() const { return plan_; }
  const Members& members() const { return members_; }

 private:
  PoolState pool_state(const Occupancy& occupancy) const;
  std::pair<Job, Verdict> evaluate(const QueuedTicket& ticket);
  void commit(const QueuedTicket& ticket, const Job& job, const Verdict& verdict);
  static Duration time_to_get(const std::string& device, const QueuedTicket& ticket);

  std::string device_;
  bool judge_pids_;
  Members members_;
  std::vector<Held> holders_;  // in the order in which they are asked to yield
  std::vector<QueuedTicket> bookings_;
  StartPlan plan_;
  std::optional<QueuedTicket> first_waiter_;
  std::optional<QueuedTicket> head_;
  std::set<Uid> at_limit_;
  bool reads_other_queues_ = true;
  bool is_outdated_ = false;
  std::map<std::string, Duration> others_free_in_;  // by ticket
};

}  // namespace hold
