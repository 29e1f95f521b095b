#pragma once

#include "queue/queue.hpp"
#include "schedule/fair.hpp"

namespace hold {

// What fair order needs of every ticket, in the one file "<queue>/.fair", so that joining a long
// queue does not open each ticket. It is a cache: what it lacks is read from the tickets.
class FairIndex {
 public:
  // Call with the queue's order locked.
  FairIndex(const Queue& queue, std::size_t members, const std::vector<Holder>& holders);

  // Preemptible tickets take turns only among themselves.
  std::vector<FairTicket> tickets(bool preemptible) const;
  // Before the ticket is published, so that nobody finds it missing.
  void add(Stamp stamp, const TicketText& text);

 private:
  struct Row {
    bool is_sound() const;

    std::uint64_t version;
    Stamp stamp;
    std::uint64_t id;
    FairTicket ticket;
  };

  Row row_of(Stamp stamp, const TicketText& text, Uid account, WallTime arrival) const;
  void read_rows();
  void match(const Words& names);
  void drop_own_dead(const Words& names);
  void write_rows();

  const Queue& queue_;
  std::size_t members_;
  std::optional<os::File> file_;
  std::vector<Row> rows_;  // in the order of their stamps
  std::size_t rows_on_file_ = 0;
  bool has_news_ = false;
};

// All but its stamps. A ticket without a `length` counts by its limit.
FairTicket fair_ticket_of(const TicketText& text, Uid account, std::size_t members);

}  // namespace hold
