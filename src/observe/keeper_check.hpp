#pragma once

#include "request/request.hpp"

// A keeper yields only to tickets that it sees. A hold in any other queue would wait for ever
// behind ours, or run beside the old one.
namespace hold {

Result<> require_keepers_see(const Paths& paths, const Settings& settings);
bool keeper_will_yield(const Paths& paths);

// The homes whose token for this device is not the one in use: the caller's, and `keeper_homes`.
Words homes_to_check(const Paths& paths, const Settings& settings);

// Whether a shell script has `word` outside its comments.
bool script_names(std::string_view script, std::string_view word);

}  // namespace hold
