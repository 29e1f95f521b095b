#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "admin/tickets.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "request/exit_code.hpp"
#include "settings/config.hpp"

// What the command line calls to set up, diagnose and steer.
namespace hold {

// Prints what is wrong and how to mend it, and changes nothing. Exits 1 if anything is.
Result<Exit> run_doctor(const std::optional<std::string>& device, bool as_json);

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

// Each adds a line to the ticket, which only its owner and root can write.
Result<> cancel(const Target& target, std::string_view reason);
Result<> extend(const Target& target, Duration more, std::string_view reason);

// Ends the lease with that id or label, and waits until it is gone. If it has ended already, tells
// of a bad end. Fails with ENOENT only if there is no more to say than that there is none.
Result<Exit> release_lease(const std::string& word, const Config& config);

}  // namespace hold
