#pragma once

#include "cli/arguments.hpp"
#include "settings/config.hpp"
#include "settings/paths.hpp"

// What the commands that only look have in common.
namespace hold {

constexpr Option kJsonOption{"json", "--json", "", "Print JSON"};

// The device that the arguments name; with none named, every known one.
Result<Words> devices_asked_for(const Arguments& arguments, const Config& config);
// The paths of the one device that they must name.
Result<Paths> paths_asked_for(const Arguments& arguments);

}  // namespace hold
