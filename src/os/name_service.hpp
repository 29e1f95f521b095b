#pragma once

#include <string>
#include <string_view>

#include "base/text.hpp"

// A static program cannot load the name services, such as LDAP. So a name is looked for in its file
// under /etc, and then asked of the system's own getent(1).
namespace hold::os {

// The parts of the line for that name or number in "passwd" or "group". None if there is none.
Words entry_in(const std::string& database, const std::string& key);
// Those of a line in either.
Words parts_of_entry(std::string_view line);
// The numbers of an account's groups.
Words groups_of(const std::string& account);
// As numbers. None if the host is unknown.
Words addresses_of(const std::string& host);

}  // namespace hold::os
