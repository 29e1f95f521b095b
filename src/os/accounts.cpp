#include "os/accounts.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <string_view>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "os/dir.hpp"
#include "os/fd.hpp"
#include "os/file.hpp"
#include "os/name_service.hpp"
#include "os/system.hpp"

namespace hold::os {

namespace {

std::optional<Account> account_of(const Words& entry) {
  const auto uid = entry.size() > 5 ? parse_number<Uid>(entry[2]) : std::nullopt;
  const auto group = uid ? parse_number<gid_t>(entry[3]) : std::nullopt;
  return group ? std::optional(Account{entry[0], *uid, *group, entry[5]}) : std::nullopt;
}

// Any member of the group can swap the name for a link at any moment, so it is opened once and
// without following one.
Result<> share_child(const Dir& parent, const std::string& name, gid_t group) {
  const std::string path = path_in(parent.path(), name);
  const Fd child(
      openat(parent.fd(), name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!child && (errno == ENOTDIR || errno == ELOOP)) {
    return Error{concat("cannot share ", path,
                        ": it is a link, and no owner or mode is changed through one; remove it, "
                        "or give its target the group ",
                        group_name(group), " and mode 2775 yourself"),
                 ELOOP};
  }
  if (!child || fchown(child.get(), static_cast<uid_t>(-1), group) != 0 ||
      fchmod(child.get(), 02775) != 0)
    return failure("share", path);
  return {};
}

}  // namespace

std::optional<Account> Account::named(const std::string& name) {
  return leading_digits(name) == name ? std::nullopt : account_of(entry_in("passwd", name));
}

std::optional<Account> Account::numbered(Uid uid) {
  return account_of(entry_in("passwd", concat(uid)));
}

std::vector<Account> Account::all_local() {
  std::vector<Account> accounts;
  const std::string table = read_file("/etc/passwd", limits::kMiB).value_or("");
  for (const std::string_view line : split(table, '\n')) {
    if (auto account = account_of(parts_of_entry(line))) accounts.push_back(std::move(*account));
  }
  return accounts;
}

bool Account::is_in_group(gid_t wanted) const {
  return wanted == group || is_among(concat(wanted), groups_of(name));
}

std::optional<gid_t> find_group(const std::string& name) {
  if (const auto number = parse_number<gid_t>(name)) return number;
  const Words entry = entry_in("group", name);
  return entry.empty() ? std::nullopt : parse_number<gid_t>(entry[2]);
}

std::string group_name(gid_t group) {
  const Words entry = entry_in("group", concat(group));
  return entry.empty() ? concat(group) : entry[0];
}

gid_t own_group() {
  return getegid();
}

bool has_group(gid_t group) {
  return group == own_group() || group_member(group) != 0;
}

Result<> share_directory(const std::string& path, gid_t group) {
  return share_child(TRY(Dir::open(parent_of(path))), name_of(path), group);
}

Result<> make_shared_directory(const std::string& path, gid_t group) {
  const Dir parent = TRY(Dir::open_or_create(parent_of(path)));
  const std::string draft = ".hold-draft." + random_id();
  if (mkdirat(parent.fd(), draft.c_str(), 0700) != 0) return failure("create", path);
  const bool is_placed =
      share_child(parent, draft, group) && renameat2(parent.fd(), draft.c_str(), parent.fd(),
                                                     name_of(path).c_str(), RENAME_NOREPLACE) == 0;
  if (is_placed) return {};
  const Error error = failure("create", path);
  unlinkat(parent.fd(), draft.c_str(), AT_REMOVEDIR);
  return error;
}

}  // namespace hold::os
