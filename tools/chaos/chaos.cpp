// hold-chaos [KILLS [SEED [pool]]]: holds of two accounts and root, a keeper and a polling script
// share a queue, and are killed and stopped at random. The seed fixes the choices, but not the
// timing. With `pool` the NPU has three members, some holds take the GPU too, and there is no
// script.

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <map>
#include <random>
#include <thread>

#include "arena.hpp"
#include "os/children.hpp"
#include "os/process.hpp"
#include "os/system.hpp"

namespace hold::chaos {
namespace {

constexpr long kKillsBetweenCalms = 250;
constexpr Duration kStall = 15s;

class Chaos {
 public:
  Chaos(unsigned seed, bool is_pool) : random_(seed), is_pool_(is_pool) {}

  // Returns false on a stall.
  bool run(long kills) {
    while (kills_ < kills) {
      const long goal = std::min(kills, kills_ + kKillsBetweenCalms);
      // All are gone after a calm, so nobody is left with the other setting.
      const bool cleans_up = one_in(3);
      setenv("HOLD_CLEANUP", cleans_up ? "payload 500 0 && test $(($$ % 40)) != 0" : "none", 1);
      label_ = cleans_up && !is_pool_ ? kDirtyLabel : kJobLabel;
      sole_account_ = std::nullopt;
      if (one_in(2) || os::own_uid() != os::kRoot) sole_account_ = any_account().value_or(0);
      while (kills_ < goal) step();
      if (!calm()) return false;
    }
    return true;
  }

  // Every process that is left is ours, since we adopt the orphans.
  static void end_all() {
    while (os::reap_children([](Pid, os::ExitStatus) {})) {
      for (const os::Process& child : children_of(getpid())) child.signal(SIGKILL);
    }
  }

  long kills() const { return kills_; }
  long stops() const { return stops_; }
  long crashes() const { return crashes_; }

 private:
  enum class Kind { kHold, kKeeper, kScript };

  int below(int limit) { return static_cast<int>(random_() % static_cast<unsigned>(limit)); }
  bool one_in(int times) { return below(times) == 0; }
  template <class Choices>
  auto any_of(const Choices& choices) {
    return *std::next(choices.begin(), below(static_cast<int>(choices.size())));
  }

  static std::vector<os::Process> children_of(pid_t pid) {
    const auto process = os::Process::find(Pid{pid});
    return process ? process->children() : std::vector<os::Process>{};
  }

  long count(Kind kind) const {
    return std::ranges::count_if(clients_,
                                 [&](const auto& client) { return client.second == kind; });
  }

  void step() {
    reap();
    resume(now());
    if (one_in(30)) crowd_ = below(7);  // with none, the keeper gets its turn
    if (count(Kind::kHold) < crowd_) start_hold();
    if (count(Kind::kKeeper) == 0 && one_in(4)) start_keeper();
    if (!is_pool_ && count(Kind::kScript) == 0 && one_in(100)) start_script();
    std::this_thread::sleep_for(below(4000) * 1us);
    if (!clients_.empty() && !one_in(3)) strike();
  }

  std::optional<uid_t> any_account() {
    if (os::own_uid() != os::kRoot) return std::nullopt;
    return sole_account_.value_or(any_of(std::array<uid_t, 5>{61001, 61001, 61002, 61002, 0}));
  }

  // Among several accounts a daemon soon ends by itself, since the others may only wait for it.
  void start(Kind kind, Words command, int work) {
    const int daemon = kind != Kind::kScript && !one_in(3)
                           ? (sole_account_ ? 100'000'000 : 10'000 + below(40'000))
                           : 0;
    command.insert(command.end(), {"payload", concat(work), concat(daemon)});
    // Under any other account, a script would delete live tickets.
    clients_[Arena::start(command, kind == Kind::kScript ? std::nullopt : any_account())] = kind;
  }

  void start_hold() {
    const char* limit = one_in(8) ? "4ms" : "none";
    const char* devices = is_pool_ ? any_of(std::array{"npu", "npu", "npu,gpu", "gpu,npu"}) : "npu";
    const char* count = is_pool_ ? any_of(std::array{"1", "1", "2", "all"}) : "1";
    start(Kind::kHold,
          {"hold", devices, "--count", count, "-l", label_, "--grace", "3ms", "-t", limit, "--"},
          below(15'000));
  }

  void start_keeper() {
    start(Kind::kKeeper, {"hold-keeper", "npu", "--linger", "0", "--grace", "3ms", "--"},
          100'000'000);
  }

  // A script that reaped a killed hold's token would start beside its survivors. So this one waits
  // instead, and soon gives up.
  void start_script() {
    start(Kind::kScript,
          {"env", "NEVER_REAP=1", "TRIES=8", "polling-hold", "fleet/npu-queue", "fleet/npu-token",
           "script"},
          below(5'000));
  }

  void strike() {
    const pid_t holder = Arena::latest_group();
    const auto [pid, kind] =
        clients_.contains(holder) && one_in(2) ? *clients_.find(holder) : any_of(clients_);
    const auto hold = os::Process::find(Pid{pid});
    if (!hold || hold->is_dead() || (kind != Kind::kScript && !hold->name.starts_with("hold")))
      return;
    std::vector<os::Process> targets = choose_targets(*hold);
    if (targets.empty()) return;
    if (kind == Kind::kScript || one_in(8)) return stop(targets);

    const int signal = one_in(3)
                           ? any_of(std::array{SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGALRM})
                           : SIGKILL;
    for (const os::Process& target : targets) target.signal(signal);
    if (one_in(5)) kill(-pid, signal);
    ++kills_;
  }

  // `hold`, its guardian, any of its processes, or both in either order.
  std::vector<os::Process> choose_targets(const os::Process& hold) {
    std::vector<os::Process> guardians = hold.children();
    switch (below(5)) {
      case 0:
        return {hold};
      case 1:
        return guardians;
      case 2:
        return {any_of(hold.with_descendants({}))};
      default:
        guardians.insert(one_in(2) ? guardians.begin() : guardians.end(), hold);
        return guardians;
    }
  }

  void stop(const std::vector<os::Process>& targets) {
    for (const os::Process& target : targets) {
      target.signal(SIGSTOP);
      stopped_.emplace(now() + below(60) * 1ms, target);
    }
    ++stops_;
  }

  void resume(Instant until) {
    for (; !stopped_.empty() && stopped_.begin()->first <= until;
         stopped_.erase(stopped_.begin())) {
      stopped_.begin()->second.signal(SIGCONT);
    }
  }

  void reap() {
    os::reap_children([this](Pid pid, os::ExitStatus status) {
      const auto client = clients_.extract(static_cast<pid_t>(pid));
      const bool was_refused = client && client.mapped() == Kind::kHold && status.code == 2;
      if (was_refused || status.signal == SIGSEGV || status.signal == SIGABRT) ++crashes_;
      if (static_cast<pid_t>(pid) == probe_) probe_status_ = status.code;
    });
  }

  template <class Condition>
  bool comes_true(const Condition& condition) {
    const Instant limit = now() + kStall;
    for (reap(); !condition(); reap()) {
      if (now() > limit) return false;
      std::this_thread::sleep_for(1ms);
    }
    return true;
  }

  bool probe() {
    probe_status_.reset();
    probe_ = Arena::start({"hold", is_pool_ ? "npu,gpu" : "npu", "--count", "all", "-l", label_,
                           "--", "payload", "0", "0"},
                          any_account());
    return comes_true([&] { return probe_status_.has_value(); }) && probe_status_ == 0;
  }

  // Further kills could hide a stall. So now and then all must get through with no help.
  bool calm() {
    resume(kNever);
    if (os::variable("HOLD_CLEANUP") != "none")
      setenv("HOLD_CLEANUP", "payload 0 0", 1);  // the probes must succeed
    // One hold stays stopped, wherever that finds it.
    const pid_t sleeper =
        Arena::start({"hold", "npu", "-l", label_, "--", "payload", "0", "0"}, any_account());
    clients_[sleeper] = Kind::kHold;
    std::this_thread::sleep_for(below(5000) * 1us);
    kill(sleeper, SIGSTOP);
    if (!probe()) return false;
    if (clients_.contains(sleeper)) kill(sleeper, SIGCONT);
    if (!comes_true([&] { return count(Kind::kHold) + count(Kind::kScript) == 0; })) return false;
    for (const auto& [keeper, kind] : clients_) kill(keeper, SIGTERM);
    return comes_true([] { return !os::has_children(); }) && probe();
  }

  std::mt19937 random_;
  bool is_pool_;
  std::map<pid_t, Kind> clients_;  // our unreaped children, so their pids are safe to signal
  std::multimap<Instant, os::Process> stopped_;
  int crowd_ = 3;
  std::string label_;
  std::optional<uid_t> sole_account_;
  long crashes_ = 0;
  long kills_ = 0;
  long stops_ = 0;
  pid_t probe_ = 0;
  std::optional<int> probe_status_;
};

int run(long kills, unsigned seed, bool is_pool) {
  Arena arena;
  if (is_pool) std::ofstream("hold.toml") << "[device.npu]\nmembers = [0, 1, 2]\n";
  os::adopt_orphans();
  Chaos chaos(seed, is_pool);
  const Instant began = now();
  const bool stalled = !chaos.run(kills);
  const Arena::Verdict verdict = Arena::judge();
  Chaos::end_all();

  std::printf("seed %u, %s, %s: %ld kills, %ld stops, %zu starts, %zu lost holds, %zu sweeps\n",
              seed, os::own_uid() == os::kRoot ? "three accounts" : "one account",
              roughly(now() - began).c_str(), chaos.kills(), chaos.stops(), verdict.starts,
              verdict.lost, verdict.sweeps);
  std::printf(
      "%zu overlaps, %d stalls, %ld crashes, %zu skipped clean-ups, %zu wrong records, %zu "
      "leftovers\n",
      verdict.overlaps, stalled ? 1 : 0, chaos.crashes(), verdict.skipped_cleanups,
      verdict.wrong_records, verdict.leftovers.size());
  const bool proved_nothing = verdict.starts == 0 || verdict.sweeps == 0;
  if (!stalled && !proved_nothing && chaos.crashes() == 0 &&
      verdict.overlaps + verdict.skipped_cleanups + verdict.wrong_records +
              verdict.leftovers.size() ==
          0)
    return 0;
  std::printf("FAILED; the files are in %s\n", arena.keep().c_str());
  return 1;
}

}  // namespace
}  // namespace hold::chaos

int main(int argc, char** argv) {
  const auto kills = hold::parse_number<long>(argc > 1 ? argv[1] : "10000");
  const auto seed = hold::parse_number<unsigned>(argc > 2 ? argv[2] : "1");
  const bool is_pool = argc == 4 && std::string_view(argv[3]) == "pool";
  if (!kills || *kills <= 0 || !seed || (argc > 3 && !is_pool)) {
    std::fputs("usage: tools/chaos/run [KILLS [SEED [pool]]]\n", stderr);
    return 2;
  }
  try {
    return hold::chaos::run(*kills, *seed, is_pool);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "hold-chaos: %s\n", error.what());
    return 2;
  }
}
