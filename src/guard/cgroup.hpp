#pragma once

#include "guard/rules.hpp"

namespace hold::guard {

// One that is named for a holder. No other is ever made, killed or removed.
class Cgroup {
 public:
  static Result<Cgroup> at(const std::string& path, const ProcessKey& holder);

  bool is_a_slice() const { return path_.ends_with(".slice/"); }
  Result<> add(Pid pid) const;
  // Into the cgroup above, if it is in this one.
  Result<> move_out(Pid pid) const;
  void move_all_out() const;
  void kill() const;
  // With those below it. False while it has a process.
  bool remove() const;
  // Its CPU time in microseconds, and its peak memory or "-". Empty if it does not exist.
  std::string usage() const;

 private:
  explicit Cgroup(std::string path) : path_(std::move(path)) {}

  std::string path_;
};

}  // namespace hold::guard
