#pragma once

#include <optional>
#include <string>

#include "base/result.hpp"
#include "base/text.hpp"
#include "request/exit_code.hpp"

namespace hold {

struct InitOptions {
  Words accounts;
  std::optional<std::string> group;
  std::optional<std::string> profile;
  bool is_dry_run = false;
  bool as_json = false;
};

// Sets a box up for sharing, and says what it does. What is there already stays, so it can be run
// again.
Result<Exit> initialise(const InitOptions& options);

}  // namespace hold
