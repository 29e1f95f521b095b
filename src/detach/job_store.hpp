#pragma once

#include "detach/batch.hpp"
#include "settings/config.hpp"

namespace hold {

// Some jobs of one batch.
struct Selection {
  Batch batch;
  JobIndices indices;
};
using Selections = std::vector<Selection>;

// The folder with this account's detached jobs. No other account can look into it.
class JobStore {
 public:
  // It creates nothing.
  static Result<JobStore> find(const Config& config);

  // Without a label, the batch gets one from `program` and its id.
  Result<std::pair<Batch, Batch::Run>> add(Description& description,
                                           std::string_view program) const;
  // Refreshed, and oldest first.
  std::vector<Batch> all() const;
  Result<Selection> by_id(std::string_view id) const;

  enum class Uses { kLatest, kAll };  // of a label
  // By id, or else by label, or else by a start that only one id has. None if nothing is called so.
  Selections by_name(const std::string& word, Uses uses) const;
  // By a shell pattern for labels.
  Selections by_pattern(const std::string& pattern, Uses uses) const;
  // Each word by name or else by pattern, and each job once. A word that names nothing is an error.
  Result<Selections> select(const Words& words) const;

  // Removes the batches whose jobs all ended over keep_logs ago. One with a lost job stays, and
  // so does a failed one that another is to come after.
  void prune() const;

 private:
  JobStore(std::string path, Duration keep) : path_(std::move(path)), keep_(keep) {}
  std::vector<Batch> batches_where(const std::function<bool(const Batch&)>& fits) const;

  std::string path_;
  Duration keep_;
};

}  // namespace hold
