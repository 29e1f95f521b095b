#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "os/children.hpp"
#include "os/process.hpp"

namespace hold {

// Every process that descends from this one. Orphans come to us and not to init, so a daemon
// cannot leave it, and having no children proves that it is empty.
class Tree {
 public:
  // Children that we have already (`tail -f log & exec hold ...`) are no part of it, and nor
  // is a follow-up, what runs a program of `spare`, or what descends from those.
  explicit Tree(Words spare);

  // Remembers how `child` ends.
  void watch(Pid child) { watched_ = child; }
  const std::optional<os::ExitStatus>& watched_status() const { return status_; }

  // Has reap() tell of the other children too.
  void on_end_of_other(std::function<void(Pid, os::ExitStatus)> tell) { tell_ = std::move(tell); }

  // Collects those that have ended. Returns whether any is left.
  bool reap();
  std::vector<os::Process> members() const;
  std::vector<os::Process> spared() const;

  // Orphans without a mark, younger than this object: a bystander's, or a payload's that dropped
  // its mark.
  std::vector<os::Process> unexplained() const;
  // KILL until nothing is left. Returns those that outlast `patience`.
  std::vector<os::Process> kill(Duration timeout);

 private:
  std::vector<os::Process> branches() const;
  bool is_outside(const os::Process& child) const;
  bool is_bystander(const os::Process& child) const;

  Words spare_;
  std::function<void(Pid, os::ExitStatus)> tell_;
  std::uint64_t start_ticks_ = 0;
  std::vector<os::Process> bystanders_;
  std::optional<Pid> watched_;
  std::optional<os::ExitStatus> status_;
};

}  // namespace hold
