#pragma once

#include "detach/batch.hpp"
#include "job/notify.hpp"
#include "supervise/ending.hpp"

namespace hold {

// What the command line would make of a description, in the job's own directory and environment.
using DetachedRequests = std::function<Result<Requests>(const Description&)>;

// What the processes of one run of a batch have in common.
struct RunContext {
  Batch& batch;
  const Description& description;
  unsigned run;
  const DetachedRequests& requests;
  os::Events& events;
};

// One job, in the process that is its `hold`. From here on stdout and stderr are its log.
class DetachedJob final : HoldListener {
 public:
  // `tell` hears of each ticket, and in the guardian of each start.
  DetachedJob(const RunContext& context, std::size_t index, std::function<void(JobState)> tell)
      : context_(context), index_(index), tell_(std::move(tell)) {}

  // After this the job lives by its own lock.
  Result<> begin();
  // An error if it was refused before it had a ticket. With `waits_for_room` a full queue is none.
  Result<> hold(bool waits_for_room);
  // For one that never becomes a hold.
  void end_without_hold(JobState state, std::optional<int> exit_code, const std::string& why);
  void notify() const;

 private:
  std::string id_of(std::size_t attempt) const override;
  bool queued() override;
  void starting() override;
  void recorded(const Record& record) override { record_->recorded(record); }

  Result<Requests> own_requests();
  bool is_called_off() const;
  void note(JobState state, std::optional<int> exit_code = {}) const;
  void end(const Ending& ending, int exit_code) const;

  const RunContext& context_;
  std::size_t index_;
  std::function<void(JobState)> tell_;
  std::optional<os::File> lock_;
  std::optional<os::File> log_;
  std::optional<RecordCopy> record_;
  bool has_had_ticket_ = false;
};

}  // namespace hold
