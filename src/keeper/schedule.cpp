#include "keeper/schedule.hpp"

#include <algorithm>

namespace hold {
namespace {

constexpr Duration kHealthyRun = 1min;

}  // namespace

Duration Schedule::server_failed(Instant now, Duration ran) {
  if (ran >= kHealthyRun) back_off_ = {};
  const Duration pause = back_off_.next();
  retry_at_ = now + pause;
  return pause;
}

}  // namespace hold
