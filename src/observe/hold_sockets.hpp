#pragma once

#include <set>
#include <string>

#include "base/units.hpp"

// The sockets of a hold's processes, as far as we may look into those, named like "socket:[4242]".
namespace hold {

// Of that process and its descendants.
std::set<std::string> sockets_below(Pid root);
// Of the processes that have that lease's variables.
std::set<std::string> sockets_under_lease(const std::string& id);

}  // namespace hold
