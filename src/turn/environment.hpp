#pragma once

#include <string>

#include "format/held.hpp"
#include "turn/request.hpp"

namespace hold {

// The caller's environment without what steers queueing, and with the command's own assignments.
Words environment_without_queue(const Request& request);

// Adds what tells the payload which hold it is in. The scripts' variables name the device that is
// added last.
void add_hold(Words& environment, const HeldText& hold);
// HOLD_MEMBERS cannot tell two pools apart, so each also has a variable of its own.
std::string members_entry(std::string_view device, const Words& members);
// Adds what is not known until the claim.
void add_claims(Words& environment, const HeldText& first, const Words& members,
                const Words& masks);

void add_lease(Words& environment, const std::string& id);
// The entry by which a lease's processes are known.
std::string badge_of_lease(const std::string& id);

Words environment_of_cleanup(const HeldText& hold, const Request& request);

}  // namespace hold
