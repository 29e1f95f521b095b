#pragma once

#include <map>
#include <set>

#include "base/guard_maps.h"
#include "base/result.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

inline bool operator==(const ProcessKey& a, const ProcessKey& b) {
  return a.pid == b.pid && a.start_ticks == b.start_ticks;
}

// All that hold-guard decides, as functions of values. Nothing here makes a system call.
namespace hold::guard {

using Nodes = std::set<std::uint32_t>;

constexpr std::uint64_t major_of(std::uint64_t number) {
  return number >> kMinorBits;
}
constexpr std::uint64_t minor_of(std::uint64_t number) {
  return number & ((1U << kMinorBits) - 1);
}

// What root's config says, as `hold --guard-policy` prints it.
struct Policy {
  struct Member {
    std::vector<std::uint64_t> bytes;  // of the lock file; any of them stands for it
    Nodes nodes;
  };
  struct Device {
    std::uint32_t tag = 0;
    bool is_enforced = false;
    std::string lock;
    std::vector<Member> members{};
    bool is_in_doubt = false;  // not all its members have been found, so no node of it is given up
    Words exempt{};            // beginnings of cgroup paths
  };
  static Result<Policy> parse(const Words& lines);

  std::map<std::string, Device> devices;
  std::string runtime;  // its group may hold
  Words sources;        // when one of these paths changes, so may the policy
};

// One message: a verb, a device, and numbers. docs/enforcement.md lists them.
struct Request {
  enum class Verb { kStatus, kCheck, kRead, kGrant, kJoin, kLeave, kRelease };
  static constexpr std::size_t kLongest = 32768;
  static Result<Request> parse(std::string_view text);

  Verb verb;
  std::string device;
  std::vector<std::uint32_t> numbers{};
};

struct Grant {
  std::string path;  // of a cgroup, ending in a slash
  std::uint32_t subject;
  Holder holder;
};
using Grants = std::vector<Grant>;

// First and last byte of each lock that a descriptor has on the holder's lock file, by its fdinfo.
using Locks = std::vector<std::pair<std::uint64_t, std::uint64_t>>;
Locks locks_in(std::string_view fdinfo, const Holder& holder);
bool covers(const Locks& locks, std::uint64_t byte);
struct LockedPart {
  Nodes subjects;          // the locked members' nodes and the device's tag; none if none is locked
  std::uint64_t byte = 0;  // of one of those members
};
LockedPart locked_part_of(const Policy::Device& device, const Locks& locks);

// The names come from the kernel's facts alone, so no caller can name another's cgroup.
std::string slice_name(const ProcessKey& holder);
std::string slice_of(const ProcessKey& holder);
// For a process whose cgroup is `current`: a new one below that, unless it is in the holder's.
Result<std::string> cgroup_for(const ProcessKey& holder, const std::string& current);
bool is_named_for(const ProcessKey& holder, std::string_view path);

enum class Fate { kStays, kIsClosed, kEnds };
Fate fate_of(const Holder& holder, bool lives, bool has_lock);
// Call with the grants that are left once each has met its fate, and those that end are closed.
const Grant* find_obstacle(const Grants& grants, const Holder& asker, const Nodes& subjects);
bool may_join(const Holder& lease, Uid asker, Uid target);

}  // namespace hold::guard
