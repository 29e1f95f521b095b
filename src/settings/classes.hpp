#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "settings/toml.hpp"

namespace hold {

// A [class.NAME] of the config file.
struct PriorityClass {
  Result<> set(const TomlItem& item);
  bool admits_us() const;

  std::string name;
  std::optional<Words> accounts{};  // names, uids and %groups; without the key, everyone
  Duration head_start{};
  Duration time = kForever;     // a cap
  std::size_t max_tickets = 0;  // of one account in one queue; 0 is no limit
  bool may_book = false;
};

// Root may book, and so may a hold whose class has `may_book`.
Result<> require_right_to_book(const PriorityClass& chosen,
                               const std::vector<PriorityClass>& classes);

// Refuses one that is unknown, or that this account may not use.
Result<PriorityClass> grant_class(const std::string& name,
                                  const std::vector<PriorityClass>& classes);

}  // namespace hold
