#pragma once

#include "base/time.hpp"
#include "guard/filter.hpp"

namespace hold::guard {

// As the kernel tells of the other end of a connection.
struct Peer {
  Pid pid;
  Uid uid;
  std::vector<gid_t> groups;
};

// Gathers the kernel's facts, and does what the rules say. It keeps nothing that it could not read
// again, and every step may be repeated.
class Guard {
 public:
  Guard();

  // Attaches the filter, unless `hold-guard off` forbids it, and follows the config.
  Result<> refresh();
  bool has_filter() const { return maps_.has_value(); }
  // Ends the grants that have lost their holder or their lock, and logs new refusals.
  void sweep_and_log();
  // Lines of key=value. After "wait" or "unready" the caller asks again.
  std::string answer(std::string_view message, const Peer& peer);

  static std::string off_file();
  static Result<> lift();

 private:
  Result<> read_policy();
  Result<std::string> obey(const Request& request, const Peer& peer);
  Result<std::string> grant(const Request& request, const ProcessKey& asker);
  Result<std::string> join(const Request& request, const Peer& asker);
  Result<std::string> release(const Request& request, const ProcessKey& asker) const;
  Result<std::string> allow_reading(const ProcessKey& asker) const;
  Result<std::string> leave(Pid asker) const;
  Result<> admit(Pid pid, const Holder& holder, const Nodes& subjects) const;
  Grants sweep() const;
  std::string state_for(const std::string& device, Pid pid) const;
  std::string refusals() const;

  std::string programs_;  // our own directory
  std::optional<Maps> maps_;
  Policy policy_;
  std::optional<std::string> versions_;  // of the policy's sources
  std::string policy_error_;
  Instant next_reading_ = kNever;  // after one that fell short
  __u64 last_logged_ = 0;
};

}  // namespace hold::guard
