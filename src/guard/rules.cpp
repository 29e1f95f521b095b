#include "guard/rules.hpp"

#include <algorithm>
#include <array>
#include <functional>

#include "base/escape.hpp"

namespace hold::guard {
namespace {

template <class Number>
std::optional<std::vector<Number>> numbers_in(std::span<const std::string_view> words) {
  std::vector<Number> numbers;
  for (const std::string_view word : words) {
    const auto number = parse_number<Number>(word);
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

std::string name_for(const ProcessKey& holder) {
  return concat("hold-", holder.pid, "_", holder.start_ticks);
}

}  // namespace

Result<Policy> Policy::parse(const Words& lines) {
  Policy policy;
  Device* device = nullptr;
  for (const std::string& line : lines) {
    std::vector<std::string_view> words = split(line, ' ');
    words.resize(5);
    const std::string text = percent_decode(line.substr(line.find(' ') + 1));
    const auto tag = parse_number<std::uint32_t>(words[3]);
    const auto bytes = numbers_in<std::uint64_t>(split(words[1], ','));
    const auto nodes = numbers_in<std::uint32_t>(split(words[2], ','));
    if (words[0] == "end") return policy;
    if (words[0] == "error") return Error{text};
    if (words[0] == "runtime") {
      policy.runtime = text;
    } else if (words[0] == "source") {
      policy.sources.push_back(text);
    } else if (words[0] == "device" && tag) {
      device = &(policy.devices[std::string(words[1])] = {*tag, words[2] == "on", ""});
    } else if (words[0] == "doubt" && device != nullptr) {
      device->is_in_doubt = true;
    } else if (words[0] == "lock" && device != nullptr) {
      device->lock = text;
    } else if (words[0] == "member" && device != nullptr && bytes && nodes) {
      device->members.push_back({*bytes, {nodes->begin(), nodes->end()}});
    } else if (words[0] == "exempt" && device != nullptr && text.size() <= kPathSize) {
      device->exempt.push_back(text);
    } else {
      break;
    }
  }
  return Error{"`hold --guard-policy` gave no whole answer; install both programs together"};
}

Result<Request> Request::parse(std::string_view text) {
  // Each verb, and how many numbers it takes. A release takes any number.
  constexpr std::array<std::pair<std::string_view, std::size_t>, 7> kVerbs{{{"status", 0},
                                                                            {"check", 0},
                                                                            {"read", 0},
                                                                            {"grant", 3},
                                                                            {"join", 2},
                                                                            {"leave", 0},
                                                                            {"release", 0}}};
  const auto words = split(text.size() <= kLongest ? text : "", ' ');
  for (std::size_t index = 0; index < kVerbs.size() && words.size() >= 2; ++index) {
    const auto [name, count] = kVerbs.at(index);
    const auto verb = static_cast<Verb>(index);
    const auto numbers =
        name == words[0] ? numbers_in<std::uint32_t>(std::span(words).subspan(2)) : std::nullopt;
    if (numbers && (numbers->size() == count || verb == Verb::kRelease))
      return Request{verb, std::string(words[1]), *numbers};
  }
  return Error{"hold-guard does not understand this request; install both programs together"};
}

// As in "lock:\t1: OFDLCK ADVISORY  WRITE -1 00:18:77 0 EOF".
Locks locks_in(std::string_view fdinfo, const Holder& holder) {
  Locks locks;
  for (const std::string_view line : split(fdinfo, '\n')) {
    const auto words = split(line, ' ');
    if (words.size() != 8 || !line.starts_with("lock:") || words[1] != "OFDLCK") continue;
    const auto file = split(words[5], ':');
    const auto first = parse_number<std::uint64_t>(words[6]);
    const auto last = words[7] == "EOF" ? ~std::uint64_t{0} : parse_number<std::uint64_t>(words[7]);
    if (file.size() == 3 && first && last &&
        parse_number<std::uint64_t>(file[0], 16) == major_of(holder.lock_device) &&
        parse_number<std::uint64_t>(file[1], 16) == minor_of(holder.lock_device) &&
        parse_number<std::uint64_t>(file[2]) == holder.lock_inode)
      locks.emplace_back(*first, *last);
  }
  return locks;
}

bool covers(const Locks& locks, std::uint64_t byte) {
  return std::ranges::any_of(
      locks, [&](const auto& lock) { return lock.first <= byte && byte <= lock.second; });
}

LockedPart locked_part_of(const Policy::Device& device, const Locks& locks) {
  LockedPart part;
  for (const Policy::Member& member : device.members) {
    const auto byte = std::ranges::find_if(member.bytes, std::bind_front(covers, std::cref(locks)));
    if (byte == member.bytes.end()) continue;
    part.subjects.insert(member.nodes.begin(), member.nodes.end());
    part.subjects.insert(device.tag);
    part.byte = *byte;
  }
  return part;
}

std::string slice_name(const ProcessKey& holder) {
  return name_for(holder) + ".slice";
}

std::string slice_of(const ProcessKey& holder) {
  return concat("/hold.slice/", slice_name(holder), "/");
}

Result<std::string> cgroup_for(const ProcessKey& holder, const std::string& current) {
  if (!current.starts_with('/') || !current.ends_with('/') || contains(current, "/../"))
    return Error{"that process is in no cgroup that hold-guard can see"};
  const std::string own = concat("/", name_for(holder), "/");
  std::string path = current.substr(0, std::min(current.find(own), current.size() - 1)) + own;
  if (path.size() <= kPathSize && std::ranges::count(path, '/') <= 17) return path;
  return Error{concat("the cgroup ", path, " would be past the limit of ", int{kPathSize},
                      " bytes or 16 levels; hold from one nearer to the root")};
}

bool is_named_for(const ProcessKey& holder, std::string_view path) {
  return path == slice_of(holder) || path.ends_with(concat("/", name_for(holder), "/"));
}

Fate fate_of(const Holder& holder, bool lives, bool has_lock) {
  if (lives && has_lock) return Fate::kStays;
  return lives && holder.kind == kForSleeper ? Fate::kIsClosed : Fate::kEnds;
}

// The lock keeps holders apart. It cannot do so for what a hold has left, nor once it has been
// replaced under a holder.
const Grant* find_obstacle(const Grants& grants, const Holder& asker, const Nodes& subjects) {
  const auto found = std::ranges::find_if(grants, [&](const Grant& other) {
    const bool is_a_node = major_of(other.subject) != 0;
    if (other.holder.process == asker.process || !is_a_node || !subjects.contains(other.subject))
      return false;
    return other.holder.is_open != 0 ? other.holder.lock_inode != asker.lock_inode ||
                                           other.holder.lock_device != asker.lock_device
                                     : other.holder.kind == kForCommand;
  });
  return found == grants.end() ? nullptr : &*found;
}

bool may_join(const Holder& lease, Uid asker, Uid target) {
  return lease.kind == kForLease && lease.is_open != 0 &&
         (asker == Uid{0} || (asker == Uid{lease.guest} && target == asker));
}

}  // namespace hold::guard
