#pragma once

#include <map>

#include "detach/job_store.hpp"

namespace hold {

// This account's recent holds that were not detached. When one has the label of older detached
// jobs, its owner most likely means that hold by the label, and those jobs are yesterday's.
class ForegroundHolds {
 public:
  struct Hold {
    std::string id;
    WallTime arrived;
    std::optional<std::string> outcome;  // none while it waits or runs
  };

  ForegroundHolds(const JobStore& store, const Config& config);

  // The latest with the batch's label, if it came after the batch.
  std::optional<Hold> later_than(const Batch& batch) const;

 private:
  void add(const std::string& label, Hold hold);
  void add_tickets(const os::Dir& queue);
  void add_records(const os::Dir& queue);

  const JobStore& store_;
  std::map<std::string, Hold> latest_;  // by label
};

// As JobStore::select(), for those who ask whether work has succeeded. It refuses a label whose
// latest use is a foreground hold that has not.
Result<Selections> select_for_result(const JobStore& store, const Words& words,
                                     const Config& config);

}  // namespace hold
