#pragma once

#include <map>

#include "detach/job_store.hpp"

namespace hold {

// This account's holds that were not detached. When one has the label of older detached jobs, its
// owner most likely means that hold by the label, and those jobs are yesterday's.
class ForegroundHolds {
 public:
  struct Hold {
    std::string id;
    WallTime arrived;
    std::optional<std::string> outcome;  // none while it waits or runs
    bool never_started = false;
  };

  // Finds those that have the label of any of these batches.
  ForegroundHolds(const JobStore& store, const Config& config,
                  const std::vector<const Batch*>& batches);

  // Those with the batch's label that came after it, oldest first.
  std::vector<Hold> later_than(const Batch& batch) const;

 private:
  void add_tickets(const std::string& queue);
  void add_records(const std::string& queue, WallTime since);

  const JobStore& store_;
  std::map<std::string, std::map<std::string, Hold>> holds_;  // by label, and then by id
};

// As JobStore::select(), for those who ask whether work has succeeded. It refuses a label whose
// latest use is a foreground hold that has not.
Result<Selections> select_for_result(const JobStore& store, const Words& words,
                                     const Config& config);

}  // namespace hold
