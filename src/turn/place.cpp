#include "turn/place.hpp"

#include "turn/turn.hpp"

namespace hold {

void Courtesy::waits_on(const Turn& turn, const Reason& reason) {
  if (reason.needs_a_person && stalled_ == &turn) return;
  end();
  if (!reason.needs_a_person) return;
  stalled_ = &turn;
  for (const Leg& leg : legs_) {
    if (&leg.turn != stalled_)
      leg.place.kept_back(Place::Hindrance::kOtherDevice,
                          {reason.key, turn.in_context(reason.told())});
  }
}

void Courtesy::end() {
  if (std::exchange(stalled_, nullptr) == nullptr) return;
  for (const Leg& leg : legs_) leg.place.free_to_start(Place::Hindrance::kOtherDevice);
}

}  // namespace hold
