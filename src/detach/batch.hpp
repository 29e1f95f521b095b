#pragma once

#include <functional>

#include "detach/description.hpp"
#include "detach/journal.hpp"
#include "os/file.hpp"

namespace hold {

// The folder of one `hold --detach`: its description, its journal, and a log for each run of a job.
// A job that has not ended lives while a byte of the journal is locked: its run's until it has a
// process, and then its own. So a crash or a reboot needs nobody to note it.
class Batch {
 public:
  static constexpr std::string_view kIdLetters = "bcdfghjkmnpqrstvwxz";
  static constexpr std::size_t kIdLength = 6;

  struct Run {
    unsigned number;
    JobIndices indices;
    os::File lock;
  };

  // The description is on the disk when this returns. EEXIST if the folder is there.
  static Result<std::pair<Batch, Run>> create(const std::string& path,
                                              const Description& description);
  static Result<Batch> open(const std::string& path);
  void remove() const;
  // Unless a job has not ended or is lost, or a rerun begins.
  void remove_if_over();

  std::string id() const { return name_of(path_); }
  const Description& head() const { return head_; }
  Result<Description> description() const;
  // A job of a sweep has its line's number after the batch's id. A later run adds "r2".
  std::string id_of(std::size_t index, unsigned run = 1) const;
  // For the id of the batch, or of one of its jobs, runs or holds.
  std::optional<JobIndices> jobs_named(std::string_view name) const;
  JobIndices all() const;

  const JobRun& job(std::size_t index) const { return journal_.jobs[index]; }
  const std::vector<JobRun>& jobs() const { return journal_.jobs; }
  WallTime last_event() const { return std::max(journal_.last_event, head_.submitted); }
  // The latest time while it has not ended. No rerun moves it.
  WallTime end_of_first_run() const;
  void read_journal();
  // The same, and then finds the jobs that are lost.
  void refresh();
  bool is_in_use() const;
  bool has_process(std::size_t index) const;

  Result<> append(const std::string& line) const;
  void sync() const;
  Result<os::File> lock_job(std::size_t index) const;
  // For those of `wanted` that have ended, and that `fits`. Nobody else begins a run meanwhile.
  Result<Run> begin_run(const JobIndices& wanted, const std::function<bool(const JobRun&)>& fits);

  std::string log_path(std::size_t index, unsigned run) const;
  Result<os::File> open_log(std::size_t index, unsigned run) const;

 private:
  Batch(std::string path, Description head)
      : path_(std::move(path)), head_(std::move(head)), journal_(head_.count) {}
  Result<os::File> open_journal() const;
  Result<os::File> lock_byte(off_t byte) const;

  std::string path_;
  Description head_;
  Journal journal_;
  std::uint64_t read_ = 0;  // bytes of the journal
};

}  // namespace hold
