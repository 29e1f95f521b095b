#include "keeper/schedule.hpp"

#include <algorithm>

namespace hold {
namespace {

constexpr Duration kFirstBackOff = 250ms;
constexpr Duration kLongestBackOff = 30s;
constexpr Duration kHealthyRun = 1min;

}  // namespace

Duration Schedule::server_failed(Instant now, Duration ran) {
  if (ran >= kHealthyRun) back_off_ = 0s;
  back_off_ = std::clamp(2 * back_off_, kFirstBackOff, kLongestBackOff);
  retry_at_ = now + back_off_;
  return back_off_;
}

}  // namespace hold
