#pragma once

#include <functional>
#include <string>

#include "queue/entry.hpp"
#include "settings/paths.hpp"

namespace hold {

// The directory of tickets.
class Queue {
 public:
  using OnDropped = std::function<void(const Entry&)>;

  // Creates it if need be, and proves that we can write there.
  static Result<Queue> open(const Paths& paths, OnDropped on_dropped);

  const os::Dir& dir() const { return dir_; }

  // Every name that may be a ticket, in the order of the queue.
  Result<Words> names() const { return names_in(dir_); }
  static Result<Words> names_in(const os::Dir& dir);
  static bool can_judge_pids(const Paths& paths);
  static bool is_empty(const Paths& paths);

  // Removes the ticket if it is dead.
  Entry inspect(const std::string& name, Entry::Depth depth = Entry::Depth::kFull) const;

  // Removes those at the front. A waiter drops the dead tickets before its own, but none behind.
  void drop_dead_tickets() const;

  // Held from reading the clock until the new ticket is visible, so that stamps appear in
  // order. If one owner keeps it for a second we go on without it: it may be stopped.
  Result<> lock_order() const;
  void unlock_order() const;

  // Changes whenever another may have appeared ahead of `ticket`. A waiter that finds it unchanged
  // need not read the directory again.
  std::string order_version(std::string_view ticket) const;
  void raise_order_versions(std::span<const std::string> tickets) const;
  // For a change that no name shows.
  void wake_watchers() const;
  WallTime last_wake_of_watchers() const;

  // For a waiter that may be told to start out of turn: ready after the next wake(). Without it,
  // which costs only time, it finds that out at its next look.
  os::Fd listen_for_wake(std::string_view ticket) const;
  void wake(std::string_view ticket) const;

  // A ticket that may start out of turn if the keeper yields. The keeper would not read so far.
  void show_to_keeper(std::string_view ticket) const;
  Words shown_to_keeper() const;

  // For a hold with --cold: by the id of the server's held record.
  void ask_to_end_sleeper(std::string_view id) const;
  bool is_asked_to_end(std::string_view id) const;

 private:
  Queue(os::Dir dir, os::File order, bool judge_pids, OnDropped on_dropped)
      : dir_(std::move(dir)),
        order_(std::move(order)),
        judge_pids_(judge_pids),
        on_dropped_(std::move(on_dropped)) {}

  os::Dir dir_;
  os::File order_;
  bool judge_pids_;
  OnDropped on_dropped_;
};

}  // namespace hold
