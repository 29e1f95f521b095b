#pragma once

#include <optional>
#include <string_view>

#include "base/result.hpp"
#include "format/ticket.hpp"
#include "supervise/ending.hpp"

namespace hold {

struct Reason;

// What entitles a process to the device next: a hold's ticket, or for a keeper an empty queue.
class Place {
 public:
  virtual ~Place() = default;

  // Why we may no longer claim, if so.
  virtual Result<std::optional<Ending::Cause>> check() = 0;

  // While we are kept back for any cause, those behind may pass us.
  enum class Hindrance { kOwn, kOtherDevice };
  virtual void kept_back(Hindrance /*hindrance*/, const Reason& /*reason*/) {}
  virtual void free_to_start(Hindrance /*hindrance*/) {}
  // Whether we would start if only the keeper yielded.
  virtual void needs_keeper(bool /*to_yield*/) {}
  virtual void holding() {}
  // A keeper's start command has succeeded.
  virtual void service_is_up() {}
  // Asked every second while we hold.
  virtual bool must_yield() { return false; }
  // The ticket, if others have added to it.
  virtual std::optional<TicketText> news() { return std::nullopt; }
  virtual void leave() {}
};

struct Turn;

// One device of those that a hold takes together.
struct Leg {
  Turn& turn;
  Place& place;
};
using Legs = std::vector<Leg>;

// While one of a hold's devices waits for a person, others may pass the hold on the rest.
class Courtesy {
 public:
  explicit Courtesy(const Legs& legs) : legs_(legs) {}

  void waits_on(const Turn& turn, const Reason& reason);
  void end();

 private:
  const Legs& legs_;
  const Turn* stalled_ = nullptr;
};

}  // namespace hold
