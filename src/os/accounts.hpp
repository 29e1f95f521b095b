#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/result.hpp"
#include "base/units.hpp"

namespace hold::os {

struct Account {
  static std::optional<Account> named(const std::string& name);
  static std::optional<Account> numbered(Uid uid);
  // Those of /etc/passwd.
  static std::vector<Account> all_local();

  bool is_in_group(gid_t wanted) const;

  std::string name;
  Uid uid;
  gid_t group;
  std::string home;
};

// By name or number.
std::optional<gid_t> find_group(const std::string& name);
// Its number, if it has no name.
std::string group_name(gid_t group);
gid_t own_group();
// As this process was started, which may be before the account was added.
bool has_group(gid_t group);

// A directory that the group can write and that hands the group on. It appears whole.
Result<> make_shared_directory(const std::string& path, gid_t group);
// The same for one that exists. A link is refused.
Result<> share_directory(const std::string& path, gid_t group);

}  // namespace hold::os
