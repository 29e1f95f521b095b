#pragma once

#include <string>

#include "queue/queue.hpp"

namespace hold {

// Our own place in a queue, which must outlive it. It is removed when destroyed.
class Ticket {
 public:
  struct Placing {
    std::optional<Stamp> stamp{};  // of its twin in another queue, or in the one that it leaves
    bool is_move = false;
    bool lets_keeper_stay = false;  // until it finds that it would start if the keeper yielded
  };
  static Result<Ticket> publish(const Queue& queue, const TicketText& text, WallTime enqueued,
                                Placing placing);
  Ticket(Ticket&& other) noexcept;
  ~Ticket() { remove(); }

  const std::string& name() const { return name_; }
  bool is_gone() const;
  // With what `hold cancel` and `hold extend` have added, if it has grown since the last call.
  std::optional<TicketText> news();
  TicketText text() const;

  // The names ahead of ours, in order. The first call uses the listing that publish() made.
  Result<Words> names_ahead();
  // Whether one may have appeared ahead of ours since then.
  bool may_be_overtaken() const { return queue_.order_version(name_) != order_version_; }

  // Lets those behind pass while the device lies free. `key` tells whether `reason` is news.
  void mark_gated(const std::string& key, std::string_view reason);
  // Returns whether it was gated.
  bool mark_open();
  // For status.
  void show_reason(const std::string& key, std::string_view reason);
  void mark_wanting_keeper_out(bool wants);
  // Undoes what a forked copy of this object has marked.
  void reset_marks();
  // Wakes the next in line, so that it is ready when we release.
  void mark_holding(bool passed_nobody) const;
  void remove() const;

 private:
  Ticket(const Queue& queue, os::Draft draft) : queue_(queue), draft_(std::move(draft)) {}
  Result<> take_place(std::string_view label, Stamp stamp);
  Result<Words> list();
  void append(const std::string& line) const;

  const Queue& queue_;
  os::Draft draft_;
  std::string name_;
  std::optional<Words> first_listing_;
  std::string order_version_;
  std::uint64_t size_seen_ = 0;
  std::optional<std::string> gate_;
  std::string shown_;
  bool lets_keeper_stay_ = false;
  bool wants_keeper_out_ = false;
};

}  // namespace hold
