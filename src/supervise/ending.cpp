#include "supervise/ending.hpp"

#include <csignal>

namespace hold {

std::optional<Ending> interruption(const os::Event& event) {
  using Kind = os::Event::Kind;
  if (event.kind == Kind::kOrphaned) return Ending{Ending::Cause::kAbandoned};
  if (event.kind == Kind::kDismissed)
    return Ending{.cause = Ending::Cause::kInterrupted, .signal = SIGTERM};
  if (event.kind != Kind::kSignal || !event.signal.is_fatal()) return std::nullopt;
  return Ending{.cause = Ending::Cause::kInterrupted, .signal = event.signal.number};
}

}  // namespace hold
