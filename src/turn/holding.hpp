#pragma once

#include "claim/claim.hpp"
#include "supervise/run.hpp"
#include "turn/cleanup.hpp"
#include "turn/place.hpp"
#include "turn/turn.hpp"
#include "turn/watcher.hpp"

namespace hold {

// The guardian's work: be admitted, claim, run, clean up, record, release.
class Holding {
 public:
  Holding(Turn& turn, Place& place, Claim& claim)
      : turn_(turn), place_(place), claim_(claim), watcher_(turn, claim, place) {}

  // Before the fork, where it is cheaper. The parent then destroys its copy, and with it the tags.
  Result<> prepare();
  Result<Ending> hold();

 private:
  Record record_of(const RunResult& run, Duration waited) const;
  void clean_up();
  std::optional<std::string> judge_cleanup(RunResult& run);
  void save(Record record, const RunResult& run);
  void release(const RunResult& run, const std::optional<std::string>& blocked);

  Turn& turn_;
  Place& place_;
  Claim& claim_;
  ClaimWatcher watcher_;
  std::vector<os::File> tags_;
  os::Command payload_;
  std::optional<CleanupResult> cleanup_;
};

}  // namespace hold
