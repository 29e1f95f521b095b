#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "base/units.hpp"
#include "format/share.hpp"
#include "settings/paths.hpp"
#include "turn/request.hpp"
#include "turn/turn.hpp"

namespace hold {

// The tokens of all the holds around a payload, percent-encoded, with colons between.
constexpr const char* kOuterTokensVariable = "HOLD_OUTER_TOKENS";

// A hold that this process runs inside.
struct OuterHold {
  // Whether a hold with these paths would wait for this one.
  bool blocks(const Paths& paths) const;
  Error refusal(Program program) const;
  // Under this hold a command has its members, and no others.
  Result<> require_members_for(const Request& request) const;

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
};

// At any depth, and whatever has become of the environment: we are inside one of our own holds if
// we wear its mark or descend from its guardian. A hold with two records is listed twice.
std::vector<OuterHold> find_outer_holds(const Paths& paths);
// Where the records of this device, of the others and of the holds around us may be.
Words directories_to_search(const Paths& paths);

// A quick no for the usual case, in which the device is free and nothing hints at a hold.
bool shows_signs_of_nesting();

// Tells the errand which holds it is in, and their records its mark: that replaces theirs on its
// payload, which their recovery must find.
void enter(const std::vector<OuterHold>& outer_holds, Errand& errand);
// Another account's record is not ours to write; the badge and descriptor that we pass on serve.
void append_to_record(const std::string& path, std::string_view lines);

// For the scripts' names. With GPU_HOLD_ALLOW_NESTED it queues as if it were outside. One that is
// detached is a follow-up, which also outlives the holds around it. Returns those that it is still
// inside.
std::vector<OuterHold> allow_nesting(std::vector<OuterHold> outer_holds, const Requests& requests);

}  // namespace hold
