#include "os/accounts.hpp"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <string_view>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "os/dir.hpp"
#include "os/fd.hpp"
#include "os/file.hpp"
#include "os/system.hpp"

namespace hold::os {

std::optional<Account> Account::named(const std::string& name) {
  const passwd* entry = getpwnam(name.c_str());
  if (entry == nullptr) return std::nullopt;
  return Account{entry->pw_name, Uid{entry->pw_uid}, entry->pw_gid, entry->pw_dir};
}

std::vector<Account> Account::all_local() {
  std::vector<Account> accounts;
  const std::string table = read_file("/etc/passwd", limits::kMiB).value_or("");
  for (const std::string_view line : split(table, '\n')) {
    if (auto account = named(std::string(line.substr(0, line.find(':')))))
      accounts.push_back(std::move(*account));
  }
  return accounts;
}

bool Account::is_in_group(gid_t wanted) const {
  std::vector<gid_t> groups(4096);
  auto count = static_cast<int>(groups.size());
  if (getgrouplist(name.c_str(), group, groups.data(), &count) < 0) return false;
  return std::count(groups.begin(), groups.begin() + count, wanted) > 0;
}

std::optional<gid_t> find_group(const std::string& name) {
  if (const auto number = parse_number<gid_t>(name)) return number;
  const group* entry = getgrnam(name.c_str());
  return entry != nullptr ? std::optional(entry->gr_gid) : std::nullopt;
}

std::string group_name(gid_t group) {
  const struct group* entry = getgrgid(group);
  return entry != nullptr ? entry->gr_name : concat(group);
}

gid_t own_group() {
  return getegid();
}

bool has_group(gid_t group) {
  return group == own_group() || group_member(group) != 0;
}

Result<> share_directory(const std::string& path, gid_t group) {
  const Dir dir = TRY(Dir::open(path));
  if (fchown(dir.fd(), static_cast<uid_t>(-1), group) != 0 || fchmod(dir.fd(), 02775) != 0)
    return failure("share", path);
  return {};
}

Result<> make_shared_directory(const std::string& path, gid_t group) {
  const std::string draft = path_in(parent_of(path), ".hold-draft." + random_id());
  if (mkdir(draft.c_str(), 0700) != 0) return failure("create", path);
  const bool is_placed =
      share_directory(draft, group) &&
      renameat2(AT_FDCWD, draft.c_str(), AT_FDCWD, path.c_str(), RENAME_NOREPLACE) == 0;
  if (is_placed) return {};
  const Error error = failure("create", path);
  rmdir(draft.c_str());
  return error;
}

}  // namespace hold::os
