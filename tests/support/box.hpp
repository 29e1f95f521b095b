#pragma once

#include <gmock/gmock.h>

#include <csignal>
#include <list>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "support/child.hpp"

namespace hold::test {

using Json = nlohmann::json;
using Lines = std::vector<std::string>;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

Lines lines_of(const std::string& text);

inline bool has(const std::string& text, const std::string& piece) {
  return text.find(piece) != std::string::npos;
}

// An Output with this exit code, and each of these phrases on stderr.
testing::Matcher<Output> Exits(int code, const Lines& phrases = {});
// Exit 0, this on stdout, and nothing on stderr.
testing::Matcher<Output> Prints(const std::string& out);

// A machine in a temporary folder: a fleet directory with both queues, a home, a runtime directory,
// an empty config and no sensors. Commands are shell lines, run in that folder with the programs
// and those of support/bin on the PATH.
class Box : public testing::Test {
 protected:
  Box();
  ~Box() override;

  std::string path(const std::string& name) const { return root_ + "/" + name; }
  bool exists(const std::string& name) const;
  std::string read(const std::string& name) const { return contents(path(name)); }
  // Replaces the file in one step, and makes its directory.
  void write(const std::string& name, const std::string& text) const;
  void remove(const std::string& name) const;
  void await_file(const std::string& name) const;

  Output run(const std::string& script) { return spawn(script).wait(); }
  // One command, which may begin with variables. The child's pid is the command's.
  Child& start(const std::string& command, const std::function<void()>& before_exec = {}) {
    return spawn("exec env " + command, before_exec);
  }
  Json json(const std::string& script);

  // `job NAME stay` under a hold with that label. They return once it runs, or has its ticket.
  Child& holder(const std::string& name, const std::string& hold = "hold npu");
  Child& waiter(const std::string& name, const std::string& hold = "hold npu");
  // The same for `job NAME`, which ends by itself.
  Child& brief_waiter(const std::string& name, const std::string& hold = "hold npu");
  void await_ticket(const std::string& label) const;
  void await_start(const std::string& name, long times = 1) const;
  void finish(const std::string& name) const;
  pid_t pid_of(const std::string& name) const { return std::stoi(read("pid." + name)); }
  static pid_t guardian_of(const Child& hold);

  // `job NAME stay` as a daemon: in a session of its own, with no environment and no descriptor of
  // the hold's, and deaf to TERM. Its hold's command waits to be killed.
  Child& daemon_holder(const std::string& name, const std::string& hold = "hold npu");
  // The same, with `hold` and its guardian killed.
  void lose_hold(const std::string& name, const std::string& hold = "hold npu");

  Lines journal() const { return lines_of(read("journal")); }
  Lines starts() const;
  Lines tickets(const std::string& queue = "fleet/npu-queue") const;
  std::vector<Json> history(const std::string& queue = "fleet/npu-queue") const;
  Lines outcomes() const;  // "label outcome"
  Json status(const std::string& device = "npu");
  // Tickets, tokens, held records and drafts.
  Lines leftovers() const;

  void set_temperature(int celsius, const std::string& driver = "k10temp") const;
  // For commands started from now on, the wall clock is off by what this was last told.
  void set_clock(long seconds_off);
  // The prefix that runs a command in the polling client.
  static std::string script(const std::string& label, const std::string& device = "npu");

  // These need root. Both accounts are in the group that owns the fleet directory.
  static bool is_root();
  bool can_unshare();
  bool has_slurm();
  bool can_boot_systemd();
  void open_to_accounts();
  static std::string as(int uid);
  static constexpr int kAlice = 61001;
  static constexpr int kBob = 61002;

  Environment env;

 private:
  Child& spawn(const std::string& script, const std::function<void()>& before_exec = {});

  std::string root_;
  std::list<Child> children_;
};

}  // namespace hold::test

#define NEEDS_ACCOUNTS()                                         \
  if (!is_root()) GTEST_SKIP() << "a second account needs root"; \
  open_to_accounts()

#define NEEDS_NAMESPACES() \
  if (!can_unshare()) GTEST_SKIP() << "mount and pid namespaces need root"
#define NEEDS_SLURM() \
  if (!has_slurm()) GTEST_SKIP() << "needs root and Slurm; see tools/with-slurm"
#define NEEDS_SYSTEMD()    \
  if (!can_boot_systemd()) \
  GTEST_SKIP() << "a systemd of our own needs root, user namespaces and cgroup2"
