#pragma once

#include <vector>

#include "base/result.hpp"
#include "base/time.hpp"
#include "claim/claim.hpp"
#include "format/record.hpp"
#include "os/file.hpp"
#include "os/spawn.hpp"
#include "supervise/ending.hpp"
#include "supervise/run.hpp"
#include "turn/admission.hpp"
#include "turn/stake.hpp"
#include "turn/turn.hpp"
#include "turn/watcher.hpp"

namespace hold {

// The guardian's work: be admitted, claim, run, clean up, record, release.
class Holding {
 public:
  // There is a claim for each leg.
  Holding(const Legs& legs, std::vector<Claim>& claims);

  // Before the fork, where it is cheaper. The parent then destroys its copy, and with it the tags.
  Result<> prepare();
  Result<Ending> hold();

 private:
  Result<bool> stake_claims(const Admission& admission);
  Result<> open_tags();
  void add_grants();
  RunResult run_payload();
  RunResult hold_lease(const RunRules& rules);
  Record record_of(const RunResult& run, Duration waited);
  void clean_up();
  void judge_cleanup(RunResult& run);
  void save(Record& record, const RunResult& run);
  void release(const Stake& stake, const RunResult& run);

  const Legs& legs_;
  Stakes stakes_;
  Turn& first_;
  ClaimWatcher watcher_;
  std::vector<os::File> tags_;
  os::Command payload_;
};

}  // namespace hold
