#include "device/users.hpp"

#include <algorithm>

#include "device/vendor.hpp"
#include "os/dir.hpp"
#include "os/helper.hpp"
#include "os/system.hpp"

namespace hold {

Words real_nodes_of(const Card& card) {
  Words paths;
  for (const std::string& node : card.nodes) {
    if (std::string path = os::real_path(node); !path.empty()) paths.push_back(std::move(path));
  }
  return paths;
}

std::vector<CardUser> find_users(const Cards& cards) {
  std::map<std::string, std::string> card_at;
  for (const Card& card : cards) {
    for (const std::string& path : real_nodes_of(card)) card_at[path] = card.name();
  }
  std::vector<CardUser> users;
  const auto add = [&](CardUser user) {
    const auto is_it = [&](const CardUser& known) {
      return known.pid == user.pid && known.card == user.card;
    };
    if (std::ranges::none_of(users, is_it)) users.push_back(std::move(user));
  };
  for (const Pid pid :
       card_at.empty() ? std::vector<Pid>{} : os::Process::all_pids().value_or({})) {
    for (const auto& [fd, path] : os::open_files_of(pid).value_or(os::OpenFiles{})) {
      const auto process = card_at.contains(path) ? os::Process::find(pid) : std::nullopt;
      if (process && process->name != os::Helper::kName) add({pid, process, card_at[path]});
    }
  }
  // Those of this namespace that we may look into have been found by now.
  for (const Card& card : cards) {
    for (const Pid pid : card.vendor->listed_clients(card).value_or(std::vector<Pid>{})) {
      const auto process = os::is_in_first_pid_namespace() ? os::Process::find(pid) : std::nullopt;
      add({pid, process, card.name()});
    }
  }
  return users;
}

std::optional<std::vector<CardUser>> ask_for_users(const Cards& cards) {
  std::vector<CardUser> users;
  if (std::ranges::count(cards, nullptr, &Card::vendor) == std::ssize(cards)) return users;
  const auto lines = os::Helper::ask(
      [&] {
        for (const CardUser& user : find_users(identified(cards)))
          os::Helper::say(concat(user.pid, " ", user.process ? "here " : "elsewhere ", user.card));
      },
      2s);
  if (!lines) return std::nullopt;
  for (const std::string& line : *lines) {
    const auto words = split(line, ' ');
    const Pid pid = parse_number<Pid>(words.at(0)).value_or(Pid{});
    const auto process = words.at(1) == "here" ? os::Process::find(pid) : std::nullopt;
    if (process || words[1] != "here") users.push_back({pid, process, std::string(words.at(2))});
  }
  return users;
}

Words rocm_holdings(const std::vector<os::Process>& processes) {
  Words lines;
  for (const os::Process& process : processes) {
    const std::string directory =
        hardware_path(concat("/sys/class/kfd/kfd/proc/", process.pid, "/"));
    if (!os::is_directory(directory)) continue;
    std::uint64_t bytes = 0;
    for (const std::string& name : os::list_directory(directory)) {
      if (name.starts_with("vram_"))
        bytes += parse_number<std::uint64_t>(read_attribute(directory + name)).value_or(0);
    }
    lines.push_back(concat("held: pid ", process.pid, " gpu=", bytes >> 20U, "MiB queues=",
                           os::list_directory(directory + "queues").size(), " cmd=", process.name));
  }
  return lines.empty() ? Words{"held: no process of this ticket has a KFD context"} : lines;
}

}  // namespace hold
