#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/result.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "format/past_hold.hpp"
#include "format/record.hpp"

namespace hold {

// Which past holds are meant.
struct HistoryFilter {
  bool passes(const PastHold& hold) const;

  WallTime since{};
  WallTime until = WallTime::max();
  std::optional<std::string> user{};   // a name or a uid
  std::optional<std::string> label{};  // as it is, or a shell pattern
  std::optional<std::string> outcome{};
};

// Those of all the devices, oldest first, and each once. Damaged lines get one warning.
Result<> for_each_past_hold(const Words& devices, const HistoryFilter& filter,
                            const std::function<Result<>(const PastHold&)>& visit);

struct HistoryView {
  bool as_json = false;
  bool as_csv = false;
  bool as_summary = false;
  std::optional<std::size_t> last{};
};
Result<> print_history(const Words& devices, const HistoryFilter& filter, const HistoryView& view);

// Totals over some holds.
struct Totals {
  void add(const PastHold& hold);
  void add(const Totals& other);
  std::size_t successes() const { return outcomes[static_cast<std::size_t>(Outcome::kOk)]; }
  Duration total_wait() const {
    return Duration(static_cast<std::int64_t>(std::min(wait_s, 9e9) * 1e9));
  }
  Duration mean_wait() const {
    return total_wait() / static_cast<std::int64_t>(std::max<std::size_t>(holds, 1));
  }

  std::size_t holds = 0;
  std::array<std::size_t, kOutcomeNames.size()> outcomes{};
  double wait_s = 0;
  double run_s = 0;
  double held_s = 0;  // once for each device or member
  // Over those holds that have the figure; unknown if none has.
  std::optional<double> device_s;
  std::optional<double> energy_j;
  std::size_t with_energy = 0;
};

std::size_t outcome_index(const PastHold& hold);

// Sorts them. Unknown if there are none.
std::optional<Duration> percentile(std::vector<Duration>& samples, unsigned percent);

}  // namespace hold
