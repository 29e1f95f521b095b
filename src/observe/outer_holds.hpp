#pragma once

#include "base/share.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "request/request.hpp"
#include "settings/paths.hpp"

namespace hold {

// A hold that this process runs inside.
struct OuterHold {
  // Whether a hold with these paths would wait for this one.
  bool blocks(const Paths& paths) const;
  Error refusal(Program program) const;
  // Under this hold a command has its members, and no others.
  Result<> require_members_for(const Request& request) const;
  // One that has not asked to share is alone on its card, and a sharer stays within its memory.
  Result<> require_same_sharing(const Request& request) const;

  std::string device;
  std::string label;
  Pid pid;
  std::string queue;
  std::string token;
  bool private_token = false;
  bool proved = false;  // it is live, and we are a part of it
  std::string id{};
  std::optional<std::string> record{};  // a script has none
  bool is_slurms = false;               // the lease that Slurm's Prolog took for this very job
  bool is_lease = false;
  Share share{};
  bool has_our_mark = false;
  Pid guardian{};
};

// At any depth, and whatever has become of the environment: we are inside one of our own holds if
// we have its mark or descend from its guardian. A hold with two records is listed twice.
std::vector<OuterHold> find_outer_holds(const Paths& paths);
// Where the records of this device, of the others and of the holds around us may be.
Words directories_to_search(const Paths& paths);

// A quick no for the usual case, in which the device is free and nothing hints at a hold.
bool shows_signs_of_nesting();

// Refuses the waiter `id` if it is the youngest of nested holds that wait for each other.
Result<> require_no_cycle(const Paths& paths, const std::string& id);

}  // namespace hold
