#pragma once

#include <vector>

#include "claim/held_record.hpp"
#include "claim/token.hpp"
#include "os/process.hpp"

namespace hold {

struct Remains {
  bool any() const { return !killed.empty() || !out_of_reach.empty() || unseen; }

  std::vector<os::Process> killed;
  std::vector<os::Process> out_of_reach;  // another account's
  bool unseen = false;                    // something lives that /proc does not show us
};

// Finds and kills what is left of a hold whose owners are dead. This is the only place that scans
// all of /proc. Call again until nothing remains.
class Survivors {
 public:
  // By mark, by the inherited descriptor, and by descent from either.
  Remains of(const HeldRecord& record);
  // Of a script that was killed: by the ticket in their environment, as its own sweep finds them.
  Remains of(const FoundToken& token);

 private:
  Remains end(std::vector<os::Process> found, std::optional<Uid> account);

  std::vector<os::Process> known_;  // an unmarked child is lost from view when its parent dies
};

}  // namespace hold
