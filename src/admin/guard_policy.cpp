#include "admin/guard_policy.hpp"

#include "base/escape.hpp"
#include "base/guard_maps.h"
#include "claim/device_lock.hpp"
#include "device/hardware.hpp"
#include "device/open_cards.hpp"
#include "os/accounts.hpp"
#include "os/guard_socket.hpp"
#include "os/helper.hpp"
#include "os/system.hpp"
#include "settings/devices.hpp"
#include "settings/settings.hpp"

namespace hold {
namespace {

constexpr std::string_view kUserUnit = "user:";
constexpr std::string_view kAccount = "account:";

std::string policy_line(std::string_view key, std::string_view text) {
  return concat(key, " ", percent_encode(text), "\n");
}

// "a-b.slice" is in "a.slice".
std::string path_of_slice(std::string_view slice) {
  std::string path = "/";
  for (std::size_t dash = 0; slice != "-.slice" && dash != std::string_view::npos;) {
    dash = slice.find('-', dash + 1);
    path += concat(slice.substr(0, dash), dash == std::string_view::npos ? "/" : ".slice/");
  }
  return path;
}

// Where systemd puts a unit that names no slice.
std::string usual_path_of(const std::string& unit) {
  if (unit.ends_with(".slice")) return path_of_slice(unit);
  if (!contains(unit, "@")) return concat("/system.slice/", unit, "/");
  std::string stem;
  for (const char c : unit.substr(0, unit.find('@')))
    stem += c == '-' ? "\\x2d" : std::string(1, c);
  return concat("/system.slice/system-", stem, ".slice/", unit, "/");
}

// Only systemd knows a unit's aliases and its Slice=.
Words paths_by_systemd(const Words& units) {
  Words command{"systemctl", "show", "--property=Id,Slice", "--"};
  std::ranges::copy_if(units, std::back_inserter(command),
                       [](const std::string& unit) { return !contains(unit, "*"); });
  if (command.size() == 4) return {};
  Words lines = os::Helper::output_of(command, 10s).value_or(Words{});
  lines.emplace_back();
  Words paths;
  std::string block;
  for (const std::string& line : lines) {
    block += line + "\n";
    if (!line.empty()) continue;
    const std::string_view slice = value_after(block, "Slice=").value_or("");
    if (const auto id = value_after(block, "Id="); id && !slice.empty())
      paths.push_back(concat(path_of_slice(slice), *id, "/"));
    block.clear();
  }
  return paths;
}

std::string slice_of_account(Uid uid) {
  return concat("/user.slice/user-", uid, ".slice/");
}

// Any account can give a unit of its own any name, so one counts only where it is installed.
void add_user_unit(const std::string& unit, Words& paths) {
  std::string file = unit;
  if (const std::size_t at = file.find('@'); at != std::string::npos)
    file = file.substr(0, at) + "@*";
  const auto is_its_file = [&](const std::string& name) {
    return file.ends_with('*') ? name.starts_with(file.substr(0, file.size() - 1)) : name == file;
  };
  if (std::ranges::none_of(os::list_directory(hardware_path("/usr/lib/systemd/user")),
                           is_its_file) &&
      std::ranges::none_of(os::list_directory(hardware_path("/etc/systemd/user")), is_its_file))
    return;
  for (const os::Account& account : os::Account::all_local()) {
    for (const char* slice : {"session", "app"}) {
      if (account.uid >= Uid{1000})
        paths.push_back(concat(slice_of_account(account.uid), "user@", account.uid, ".service/",
                               slice, ".slice/", unit, "/"));
    }
  }
}

std::string unit_named(const std::string& entry) {
  const bool has_type = entry.ends_with(".service") || entry.ends_with(".scope") ||
                        entry.ends_with(".slice") || entry.ends_with('*');
  const std::string unit = has_type ? entry : entry + ".service";
  return unit.ends_with("@.service") ? unit.substr(0, unit.rfind('.')) + "*" : unit;
}

// Each ends in a slash, unless it is to match the beginning of a name.
Words exempt_paths(const Settings& settings) {
  Words entries = settings.exempt;
  entries.insert(entries.end(), settings.exempt_system.begin(), settings.exempt_system.end());
  Words paths;
  Words units;
  for (const std::string& entry : entries) {
    if (entry.starts_with('/')) {
      const bool is_full = entry.starts_with(concat(os::kCgroups, "/"));
      paths.push_back(
          path_in(entry.substr(is_full ? std::string_view(os::kCgroups).size() : 0), ""));
    } else if (entry.starts_with(kUserUnit)) {
      add_user_unit(entry.substr(kUserUnit.size()), paths);
    } else if (entry.starts_with(kAccount)) {
      if (const auto account = os::Account::named(entry.substr(kAccount.size())))
        paths.push_back(slice_of_account(account->uid));
    } else {
      paths.push_back(usual_path_of(units.emplace_back(unit_named(entry))));
    }
  }
  std::ranges::move(paths_by_systemd(units), std::back_inserter(paths));
  for (std::string& path : paths) path.resize(std::min(path.find('*'), path.size()));
  std::erase_if(paths, [](const std::string& path) { return path.size() > kPathSize; });
  return paths;
}

Result<std::string> policy_of(const std::string& device, const Config& config) {
  const Settings settings = TRY(resolve_settings({device, device}, config)).for_the_whole_device();
  if (settings.enforce == "off") return std::string();
  constexpr std::uint64_t kTags = (1U << kMinorBits) - 1;
  std::string text =
      concat("device ", device, " ", settings.enforce, " ", stable_hash(device) % kTags + 1, "\n");
  text += policy_line("lock", concat(os::runtime_of_the_group(), "/", device, "/lock"));
  // Its driver may come later, and that must not lift the guard from the other devices.
  for (const auto& [share, nodes] : nodes_by_member(device, settings).value_or({{}})) {
    Words bytes;
    Words numbers;
    for (const os::Bytes one : bytes_of(share)) bytes.push_back(concat(one.first));
    for (const std::uint32_t node : nodes) numbers.push_back(concat(node));
    if (nodes.empty() && !settings.members.empty()) text += "doubt\n";
    text += concat("member ", join(bytes, ","), " ", join(numbers, ","), "\n");
  }
  for (const std::string& path : exempt_paths(settings)) text += policy_line("exempt", path);
  return text;
}

Result<std::string> policy_of_all() {
  const Config config = TRY(Config::load());
  std::string text = config.path ? policy_line("source", *config.path) : "";
  for (const std::string& device : known_devices(config)) text += TRY(policy_of(device, config));
  return text + "end\n";
}

}  // namespace

Result<std::vector<std::pair<Share, std::vector<std::uint32_t>>>> nodes_by_member(
    const std::string& device, const Settings& settings) {
  const Hardware hardware = TRY(Hardware::of(device, settings));
  std::vector<Member> members = hardware.pool;
  for (const Card& card : hardware.is_pool() ? Cards{} : hardware.cards)
    members.push_back(member_of(concat(card.index.value_or(0)), card));
  if (members.empty()) members.push_back(member_of("0", {}));
  std::vector<std::pair<Share, std::vector<std::uint32_t>>> all;
  all.reserve(members.size());
  for (const Member& member : members) all.emplace_back(member.share, node_numbers_of(member.card));
  return all;
}

std::optional<std::string> exempt_entry_problem(const std::string& entry) {
  if (entry.starts_with('/')) {
    const auto file = os::info_of(entry);
    return file && file->is_regular()
               ? std::optional("is a program, and only a unit or a cgroup can be exempt")
               : std::nullopt;
  }
  if (entry.starts_with(kAccount))
    return os::Account::named(entry.substr(kAccount.size()))
               ? std::nullopt
               : std::optional("names no account of this box");
  if (entry.starts_with(kUserUnit)) {
    Words paths;
    add_user_unit(entry.substr(kUserUnit.size()), paths);
    return paths.empty() ? std::optional("names no user unit that is installed for all accounts")
                         : std::nullopt;
  }
  if (contains(entry, ":")) return "begins with neither account: nor user:";
  const std::string unit = unit_named(entry);
  const bool is_missing =
      unit.ends_with(".service") &&
      os::Helper::output_of({"systemctl", "show", "--value", "--property=LoadState", "--", unit},
                            5s) == Words{"not-found"};
  return is_missing ? std::optional(
                          "names no unit of this box; a program cannot be exempt, and an account "
                          "is account:NAME")
                    : std::nullopt;
}

std::string guard_policy() {
  os::never_ask_guard();
  std::string text = policy_line("runtime", os::runtime_of_the_group());
  for (const std::string& source :
       {std::string("/etc/hold.toml"), std::string("/etc/passwd"), hardware_path("/dev"),
        hardware_path("/dev/dri"), hardware_path("/dev/accel")})
    text += policy_line("source", source);
  const Result<std::string> devices = policy_of_all();
  return text + (devices ? *devices : policy_line("error", devices.error().message));
}

}  // namespace hold
