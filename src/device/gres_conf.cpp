#include "device/gres_conf.hpp"

#include <algorithm>
#include <map>

#include "base/limits.hpp"
#include "os/file.hpp"
#include "os/system.hpp"

namespace hold {
namespace {

constexpr std::size_t kMostNames = 100'000;

// Up to the first comma outside brackets.
void expand(std::string_view list, const std::string& stem, Words& names) {
  const std::size_t at = list.find_first_of("[,");
  const std::size_t end = list.find(']', at);
  if (at == std::string_view::npos || list[at] == ',' || end == std::string_view::npos) {
    names.push_back(concat(stem, list.substr(0, at)));
    return;
  }
  for (const std::string_view range : split(list.substr(at + 1, end - at - 1), ',')) {
    const std::string_view first = leading_digits(range);
    const auto last = parse_number<std::size_t>(range.substr(range.find('-') + 1)).value_or(0);
    for (auto number = parse_number<std::size_t>(first).value_or(last + 1);
         number <= last && names.size() < kMostNames; ++number) {
      std::string digits = concat(number);
      digits.insert(0, first.size() - std::min(first.size(), digits.size()), '0');
      expand(list.substr(end + 1), concat(stem, list.substr(0, at), digits), names);
    }
  }
}

// "n[01-02,7],m" is n01, n02, n7 and m.
Words names_in(std::string_view list) {
  Words names;
  bool is_in_range = false;
  expand(list, "", names);
  for (std::size_t at = 0; at < list.size(); ++at) {
    is_in_range = list[at] == '[' || (is_in_range && list[at] != ']');
    if (list[at] == ',' && !is_in_range) expand(list.substr(at + 1), "", names);
  }
  return names;
}

std::map<std::string, std::string> pairs_in(std::string_view line) {
  std::string plain(line.substr(0, line.find('#')));
  std::ranges::replace(plain, '\t', ' ');
  std::erase_if(plain, [](char c) { return c == '"' || c == '\r'; });
  std::map<std::string, std::string> pairs;
  for (const std::string_view word : split(plain, ' '))
    pairs[lower(word.substr(0, word.find('=')))] = word.substr(word.find('=') + 1);
  return pairs;
}

// With continued lines joined, and the files that it includes.
Result<std::string> read_whole(const std::string& path, int depth) {
  std::string text = TRY(os::read_file(path, limits::kConfigFile));
  for (std::size_t at = 0; (at = text.find("\\\n", at)) != std::string::npos;) text.erase(at, 2);
  std::string whole;
  for (const std::string_view line : split(text, '\n')) {
    if (!lower(trim(line)).starts_with("include ") || depth == 0) {
      whole += concat(line, "\n");
      continue;
    }
    const std::string name(trim(trim(line).substr(8)));
    whole +=
        TRY(read_whole(name.starts_with('/') ? name : path_in(parent_of(path), name), depth - 1));
  }
  return whole;
}

}  // namespace

GresConf GresConf::parse(std::string_view text, const std::string& node) {
  GresConf conf;
  std::optional<std::string> own_detects;
  for (const std::string_view line : split(text, '\n')) {
    auto pairs = pairs_in(line);
    const bool names_nodes = pairs.contains("nodename");
    if (names_nodes && !is_among(node, names_in(pairs["nodename"]))) continue;
    if (pairs.contains("autodetect"))
      (names_nodes ? own_detects.emplace() : conf.detects) = lower(pairs["autodetect"]);
    if (lower(pairs["name"]) != "gpu") continue;
    if (pairs.contains("file"))
      std::ranges::move(names_in(pairs["file"]), std::back_inserter(conf.files));
    if (pairs.contains("multiplefiles")) {
      const Words files = names_in(pairs["multiplefiles"]);
      if (!files.empty()) conf.files.push_back(files.back());
    }
  }
  conf.detects = own_detects.value_or(conf.detects);
  if (conf.detects == "off") conf.detects.clear();
  return conf;
}

std::optional<GresConf> GresConf::load() {
  const std::string host = os::host_name();
  const std::string node = os::variable("SLURMD_NODENAME").value_or(host.substr(0, host.find('.')));
  const auto chosen = os::variable("SLURM_CONF");
  for (const std::string& directory :
       chosen ? Words{parent_of(*chosen)} : Words{"/etc/slurm", "/run/slurm/conf"}) {
    if (const auto text = read_whole(path_in(directory, "gres.conf"), 4)) return parse(*text, node);
  }
  return std::nullopt;
}

}  // namespace hold
