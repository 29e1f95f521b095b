#include "queue/order.hpp"

#include <algorithm>

namespace hold {
namespace {

bool may_pass(const Entry& entry, Passing passing) {
  if (entry.state == Entry::State::kStopped) return true;
  return entry.state == Entry::State::kGated ? passing.gated : entry.opaque && passing.opaque;
}

}  // namespace

Standing find_standing(const Words& names_ahead, Passing passing,
                       const std::function<Entry(const std::string&)>& inspect) {
  Standing standing;
  for (std::size_t count = names_ahead.size(); count > 0; --count) {
    Entry entry = inspect(names_ahead[count - 1]);
    if (!entry.is_live() || entry.state == Entry::State::kHolding) continue;
    if (may_pass(entry, passing)) {
      // A script passes nobody, so those that we saw on the way here cannot start either.
      standing = {.blocker = std::nullopt, .ahead = 0, .passed = true};
      continue;
    }
    const bool is_ours = entry.locked;
    // Scripts behind a gated ticket are kept back by it, so that is the one to wait for.
    if (!standing.blocker || entry.state == Entry::State::kGated) {
      standing.blocker = std::move(entry);
      standing.ahead = count;
    }
    if (is_ours) break;
  }
  return standing;
}

Duration nap_at(std::size_t place, Duration standstill) {
  const auto ahead = static_cast<std::int64_t>(place);
  const Duration each = standstill < 30s ? 1s : 2s;
  if (ahead <= 2) return each;
  return std::min<Duration>(each * ahead, std::max<Duration>(1min, 100ms * ahead));
}

}  // namespace hold
