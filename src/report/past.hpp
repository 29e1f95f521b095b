#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/result.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "format/past_hold.hpp"

namespace hold {

// Which past holds are meant.
struct HistoryFilter {
  bool passes(const PastHold& hold) const;

  WallTime since{};
  std::optional<std::string> user{};   // a name or a uid
  std::optional<std::string> label{};  // as it is, or a shell pattern
  std::optional<std::string> outcome{};
};

// Those of all the devices, oldest first, and each once. Damaged lines get one warning.
Result<> for_each_past_hold(const Words& devices, const HistoryFilter& filter,
                            const std::function<Result<>(const PastHold&)>& visit);

struct HistoryView {
  bool as_json = false;
  bool as_summary = false;
  std::optional<std::size_t> last{};
};
Result<> print_history(const Words& devices, const HistoryFilter& filter, const HistoryView& view);

}  // namespace hold
