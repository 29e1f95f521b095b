#pragma once

#include <array>
#include <list>
#include <memory>
#include <optional>

#include "queue/order.hpp"
#include "queue/ticket.hpp"
#include "turn/place.hpp"
#include "turn/pool.hpp"
#include "turn/turn.hpp"

namespace hold {

// A hold's time in the queue, from taking its ticket until nobody is before it.
class Line final : public Place {
 public:
  explicit Line(Turn& turn) : turn_(turn) {}

  // With one stamp in every queue, so that any two holds stand in the same order in all.
  static Result<> join(std::list<Line>& lines);
  // Returns nothing once we are first.
  Result<std::optional<Ending>> wait_until_first(Courtesy& courtesy);
  // Undoes what a guardian has published.
  void start_over();

  // Says why a hold that never started is over.
  void explain(const Ending& ending) const;
  // By whom, and why.
  std::optional<std::string> cancelled() const { return ticket_->text().cancelled; }

  // These run in the guardian, on its copy of this object.
  Result<std::optional<Ending::Cause>> check() override;
  void kept_back(Hindrance hindrance, const Reason& reason) override;
  void free_to_start(Hindrance hindrance) override;
  void needs_keeper(bool to_yield) override;
  void holding() override { ticket_->mark_holding(!passed_); }
  std::optional<TicketText> news() override { return ticket_->news(); }
  void leave() override { ticket_->remove(); }

 private:
  Result<Ticket> publish(const Queue& queue, Ticket::Placing placing) const;
  Result<> check_outer_holds();

  bool may_start_beside(const Entry& blocker) const;
  bool is_next_after(const Entry& blocker) const;
  Result<> follow_the_files();
  Standing stand_behind(const Words& ahead) const;
  Standing look(const Words& ahead);
  bool may_pass_gated();
  std::optional<Reason> own_gate(const Standing& standing);
  bool may_pass_opaque(std::size_t ahead);

  Result<std::optional<Ending>> sleep_behind(const Standing& standing, std::size_t place,
                                             const std::string& second, Instant deadline);

  Turn& turn_;
  CurrentHardware current_{turn_.request};
  std::unique_ptr<Station> later_station_;
  std::optional<Ticket> ticket_;

  std::array<std::optional<std::string>, 2> hindrances_;  // their keys, as published
  bool polls_gate_ = false;
  Passing passing_;
  bool passed_ = false;
  Instant next_look_for_cycle_{};
  bool needs_keeper_ = false;
  std::optional<Instant> gates_open_since_;
  std::optional<Instant> idle_since_;
  std::size_t ahead_when_idle_ = 0;
};

}  // namespace hold
