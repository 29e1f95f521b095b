#pragma once

#include "base/share.hpp"
#include "settings/config.hpp"

namespace hold {

// What the config and the drivers ask of hold-guard, in the lines that guard/rules.cpp reads.
std::string guard_policy();

// Why that entry of `exempt` lets nobody in, if it seems so.
std::optional<std::string> exempt_entry_problem(const std::string& entry);

// The nodes of each member. A device that is no pool has its cards for members.
Result<std::vector<std::pair<Share, std::vector<std::uint32_t>>>> nodes_by_member(
    const std::string& device, const Settings& settings);

}  // namespace hold
