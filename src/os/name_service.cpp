#include "os/name_service.hpp"

#include <algorithm>
#include <utility>

#include "base/limits.hpp"
#include "os/children.hpp"
#include "os/file.hpp"
#include "os/helper.hpp"
#include "os/log.hpp"
#include "os/spawn.hpp"
#include "os/system.hpp"

namespace hold::os {
namespace {

Words ask_name_services(Words command) {
  static bool has_warned = false;
  const auto program =
      find_program(command[0], {"PATH=/usr/bin:/bin:" + variable("PATH").value_or("/usr/sbin")});
  if (!program && info_of("/etc/nsswitch.conf") && !std::exchange(has_warned, true))
    say(concat(command[0], " is missing, so only the names in the files of /etc are known; ",
               "install it for those from LDAP and the like"));
  if (!program) return {};
  command[0] = *program;
  Words lines = Helper::output_of(command, 10s).value_or(Words{});
  reap_helpers(2ms);  // or a waiter would keep it as a zombie
  return lines;
}

std::string text_of_database(const std::string& database) {
  return read_file("/etc/" + database, 16 * limits::kMiB).value_or("");
}

Words columns_of(std::string_view line) {
  std::string plain(line.substr(0, line.find('#')));
  std::ranges::replace(plain, '\t', ' ');
  const auto columns = split(plain, ' ');
  return {columns.begin(), columns.end()};
}

}  // namespace

Words parts_of_entry(std::string_view line) {
  Words parts;
  for (std::size_t begin = 0; begin <= line.size(); begin += parts.back().size() + 1)
    parts.emplace_back(line.substr(begin, line.find(':', begin) - begin));
  return parts;
}

// Both have the name first and the number third.
Words entry_in(const std::string& database, const std::string& key) {
  const std::size_t place = leading_digits(key) == key ? 2 : 0;
  const std::string text = text_of_database(database);
  for (const std::string_view line : split(text, '\n')) {
    Words parts = contains(line, key) ? parts_of_entry(line) : Words{};
    if (parts.size() > 3 && parts[place] == key) return parts;
  }
  const Words lines = ask_name_services({"getent", "--", database, key});
  const Words parts = lines.empty() ? Words{} : parts_of_entry(lines[0]);
  return parts.size() > 3 ? parts : Words{};
}

Words groups_of(const std::string& account) {
  return columns_of(join(ask_name_services({"id", "-G", "--", account}), " "));
}

Words addresses_of(const std::string& host) {
  Words addresses;
  const std::string text = lower(text_of_database("hosts"));
  for (const std::string_view line : split(text, '\n')) {
    if (const Words columns = columns_of(line); is_among(lower(host), columns))
      addresses.push_back(columns[0]);
  }
  if (!addresses.empty()) return addresses;
  for (const std::string& line : ask_name_services({"getent", "--", "ahosts", host}))
    addresses.push_back(line.substr(0, line.find(' ')));
  return addresses;
}

}  // namespace hold::os
