#pragma once

#include "cli/arguments.hpp"
#include "request/exit_code.hpp"
#include "settings/config.hpp"
#include "settings/paths.hpp"

// What the commands that only look have in common.
namespace hold {

constexpr Option kJsonOption{"json", "--json", "", "Print JSON"};

constexpr Option kReasonOption{"reason", "--reason", "TEXT", "Told to those affected"};
constexpr Option kSinceOption{"since", "--since", "D",
                              "Only the last D, such as 7d; or since a date, such as 2026-12-01"};

Result<Exit> done(const Result<>& result);
Result<std::optional<WallTime>> since_asked_for(const Arguments& arguments);
// To the file that --out names, or else to stdout.
Result<Exit> put_out(const Arguments& arguments, std::string_view text);

// The device that the arguments name; with none named, every known one.
Result<Words> devices_asked_for(const Arguments& arguments, const Config& config);
// The paths of the one device that they must name.
Result<Paths> paths_asked_for(const Arguments& arguments, const Config& config);

}  // namespace hold
