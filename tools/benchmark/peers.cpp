// hold beside flock(1), task-spooler, nq and a polling client, interleaved.

#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <numeric>

#include "../stand_in_npus.hpp"
#include "harness.hpp"
#include "os/spawn.hpp"
#include "os/system.hpp"

namespace hold {
namespace {

struct Tool {
  Words prefix;
  std::function<std::size_t()> queued;             // waiters, without the holder
  std::map<std::string, std::string> variables{};  // they stay set
};
// flock and hold come first.
using Tools = std::vector<Tool>;

pid_t launch(const Tool& tool, const Words& command) {
  for (const auto& [name, value] : tool.variables) setenv(name.c_str(), value.c_str(), 1);
  Words words = tool.prefix;
  words.insert(words.end(), command.begin(), command.end());
  return start(words);
}

// nq's jobs too, which we have adopted.
void finish_all() {
  for (int status = 0; wait(&status) > 0;) {
    if (status != 0) throw std::runtime_error("a measured command failed");
  }
}

Samples one_run(const Tool& tool) {
  const Instant began = now();
  launch(tool, {"true"});
  finish_all();
  return {now() - began};
}

// Lines the waiters up behind a holder that reads a pipe, and then closes the pipe.
Samples hand_offs(const Tool& tool, const Folder& scratch, std::size_t waiters, Duration work) {
  mkfifo((scratch / "gate").c_str(), 0600);
  launch(tool, {"cat", scratch / "gate"});
  os::Fd gate(open((scratch / "gate").c_str(), O_WRONLY | O_CLOEXEC));
  for (std::size_t count = 0; count < waiters; ++count)
    launch(tool, {PAYLOAD_BINARY, scratch / "stamps", concat(work / 1us)});
  wait_until([&] { return tool.queued() >= waiters; });
  std::this_thread::sleep_for(20ms + waiters * 1ms);  // for the last of them to fall asleep
  gate.close();
  finish_all();
  const auto stamps = take_stamps(scratch / "stamps");
  Samples gaps;
  for (std::size_t next = 1; next < stamps.size(); ++next) {
    gaps.push_back(stamps[next][0] - stamps[next - 1][1]);
    if (gaps.back() < 0s) throw std::runtime_error("two payloads overlapped");
  }
  return gaps;
}

// So that no victim can act on the death of another.
void freeze(Pid victim) {
  const auto pid = static_cast<pid_t>(victim);
  if (ptrace(PTRACE_SEIZE, pid, 0, 0) != 0 || ptrace(PTRACE_INTERRUPT, pid, 0, 0) != 0)
    throw std::runtime_error(os::failure("trace", "a holder").message);
  waitpid(pid, nullptr, __WALL);
}

// From a kill -9 of the holder until the next job's first time stamp. flock ends nothing, so
// there we kill the whole tree for it.
Samples after_kill(const Tool& tool, const Folder& scratch, bool with_guardian) {
  const pid_t holder =
      launch(tool, {"sh", "-c", concat("sleep 600 & >", scratch / "held", "; wait")});
  wait_until([&] { return std::filesystem::remove(scratch / "held"); });
  launch(tool, {PAYLOAD_BINARY, scratch / "stamps", "0"});
  wait_until([&] { return tool.queued() >= 1; });
  std::this_thread::sleep_for(20ms);
  std::vector<os::Process> victims = os::Process::find(Pid{holder}).value().with_descendants({});
  if (victims.front().name == "hold") victims.resize(with_guardian ? 2 : 1);
  for (const os::Process& victim : victims) freeze(victim.pid);
  const Duration killed = now().time_since_epoch();
  for (const os::Process& victim : victims) kill(static_cast<pid_t>(victim.pid), SIGKILL);
  while (waitpid(-1, nullptr, __WALL) > 0) {
  }
  return {take_stamps(scratch / "stamps").at(0)[0] - killed};
}

// Prints a row, and returns flock's median and hold's. The spread is that of the ratio between
// the quarters of the run.
std::array<double, 2> compare(const std::string& name, const Tools& tools, std::size_t rounds,
                              const std::function<Samples(const Tool&)>& measure,
                              const char* empty_cells = " | | |") {
  std::vector<Samples> samples(tools.size());
  // Every order in turn, since a tool is faster after itself or after a light one.
  std::vector<std::size_t> order(tools.size());
  std::iota(order.begin(), order.end(), 0);
  for (std::size_t round = 0; round < rounds; ++round, std::ranges::next_permutation(order)) {
    for (const std::size_t which : order) {
      // The polling client takes seconds for each.
      if (which == 4 && samples[which].size() >= 30 && samples[which][0] > 50ms) continue;
      std::ranges::copy(measure(tools[which]), std::back_inserter(samples[which]));
    }
  }
  const auto quarter_ms = [](const Samples& all, long part) {
    return quantile_ms(
        {all.begin() + std::ssize(all) * part / 4, all.begin() + std::ssize(all) * (part + 1) / 4},
        0.5);
  };
  std::vector<double> ratios;
  for (long part = 0; part < 4; ++part)
    ratios.push_back(quarter_ms(samples[1], part) / quarter_ms(samples[0], part));
  const std::array medians{quantile_ms(samples[0], 0.5), quantile_ms(samples[1], 0.5)};
  std::printf("| %s | %.2f (%.2f–%.2f) |", name.c_str(), medians[1] / medians[0],
              std::ranges::min(ratios), std::ranges::max(ratios));
  for (const Samples& one : samples)
    std::printf(" %.2f (%.2f) |", quantile_ms(one, 0.5), quantile_ms(one, 0.99));
  std::printf("%s\n", tools.size() == 2 ? empty_cells : "");
  return medians;
}

std::size_t blocked_on(const std::string& lock_file) {
  const std::string inode = concat(":", must(os::info_of(lock_file)).inode.number, " ");
  const std::string locks = must(os::read_file("/proc/locks", std::string::npos));
  return static_cast<std::size_t>(std::ranges::count_if(
      split(locks, '\n'),
      [&](std::string_view line) { return contains(line, "->") && contains(line, inode); }));
}

// task-spooler's server is no child of ours, so it starts before we adopt orphans.
class TaskSpoolerServers {
 public:
  explicit TaskSpoolerServers(const Bench& bench) {
    setenv("TS_SOCKET", (bench.memory / "tsp").c_str(), 1);
    setenv("NQDIR", (bench.disk / "nq").c_str(), 1);
    setenv("POLL", "2", 1);
    finish(start({"tsp", "-C"}));
    prctl(PR_SET_CHILD_SUBREAPER, 1);
  }
  TaskSpoolerServers(const TaskSpoolerServers&) = delete;
  ~TaskSpoolerServers() {
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    std::ignore = std::system("tsp -K");  // NOLINT(cert-env33-c)
  }
};

Tools all_tools(const Bench& bench) {
  const auto program = [](const char* name) {
    return must(os::find_program(name, os::environment()));
  };
  const auto after_a_pause = [] { return std::this_thread::sleep_for(100ms), std::string::npos; };
  std::filesystem::create_directories(bench.disk / "polled");
  return {
      {{program("flock"), bench.disk / "flock"}, [&] { return blocked_on(bench.disk / "flock"); }},
      {{bench.hold, "npu", "--"}, [&] { return bench.tickets() - 1; }},
      {{program("tsp"), "-nf"}, after_a_pause},
      {{program("nq"), "-cq"}, after_a_pause},
      {{POLLING_CLIENT, bench.disk / "polled", bench.disk / "polled-token", "job"}, after_a_pause}};
}

// Each has a runtime directory of its own, so the plain hold finds no guard. The first move between
// cgroups after a pause waits for the kernel's RCU, and those that follow it closely do not.
void compare_enforcement(const Bench& bench) {
  const auto tool = [&](const std::string& mode) {
    const std::string config = bench.disk / (mode + ".toml");
    write_file(config, concat("[device.npu]\nenforce = '", mode, "'\n"));
    return Tool{{bench.hold, "npu", "--"},
                [&] { return bench.tickets() - 1; },
                {{"HOLD_CONFIG", config},
                 {"HOLD_RUNTIME_DIR", bench.memory / mode},
                 {"HOLD_SYSROOT", bench.memory / "sysroot"}}};
  };
  const Tools tools{tool("off"), tool("on")};
  add_stand_in_npus(bench.memory / "sysroot", 1);
  const Tool shell{{"sh", "-c"}, {}, tools[1].variables};
  prctl(PR_SET_CHILD_SUBREAPER, 0);  // the guard is to be no child of ours
  finish(launch(shell, {R"("$0" & until "$0" on; do sleep 0.1; done)", bench.hold + "-guard"}));
  std::printf(
      "\n| Median (p99), ms | enforced/plain (spread) | plain | enforced |\n|---|---|---|---|\n");
  compare("running `true`", tools, 2000, one_run, "");
  compare(
      "the same, each after a pause of 100 ms", tools, 100,
      [](const Tool& tool) { return std::this_thread::sleep_for(100ms), one_run(tool); }, "");
  compare(
      "hand-off, 100 waiters, jobs of 5 ms", tools, 4,
      [&](const Tool& tool) { return hand_offs(tool, bench.memory, 100, 5ms); }, "");
  compare(
      "hand-off, 10 waiters, jobs of 100 ms", tools, 8,
      [&](const Tool& tool) { return hand_offs(tool, bench.memory, 10, 100ms); }, "");
  finish(launch(shell, {R"("$0" off >/dev/null)", bench.hold + "-guard"}));
  prctl(PR_SET_CHILD_SUBREAPER, 1);
}

}  // namespace

void measure_peers(const Bench& bench) {
  const TaskSpoolerServers servers(bench);
  if (os::variable("WITH_GUARD")) return compare_enforcement(bench);
  const Tools all = all_tools(bench);
  const Tools two(all.begin(), all.begin() + 2);
  std::printf(
      "\n| Median (p99), ms | hold/flock (spread) | flock | hold | tsp -nf | nq | polling "
      "|\n|---|---|---|---|---|---|---|\n");
  if (bench.wants("running `true`")) compare("running `true`", all, 2000, one_run);
  if (bench.wants("running `true` with guards")) {
    const Tool guarded{{bench.hold, "guarded", "--"}, {}};
    compare("the same, with every gate and watchdog", {all[0], guarded}, 2000, one_run);
  }
  const Tool floor{{FLOOR_BINARY, bench.disk / "", bench.memory / ""},
                   [&] { return blocked_on(bench.disk / "floor"); }};
  if (bench.wants("the floor of running `true`"))
    compare("the floor, in hold's place", {all[0], floor}, 2000, one_run);
  if (bench.wants("the floor of a hand-off"))
    compare("the floor, 100 waiters, jobs of 5 ms", {all[0], floor}, 4,
            [&](const Tool& tool) { return hand_offs(tool, bench.memory, 100, 5ms); });
  if (const char* name = "hand-off, 100 waiters, jobs of 3 ms"; bench.wants(name))
    compare(name, two, 4,
            [&](const Tool& tool) { return hand_offs(tool, bench.memory, 100, 3ms); });
  Curves curves;
  for (const Duration work : {Duration(5ms), Duration(0s)}) {
    for (const std::size_t waiters : {10, 100, 1000, 5000}) {
      const std::string jobs = concat("jobs of ", work / 1ms, " ms");
      const std::string name = concat("hand-off, ", waiters, " waiters, ", jobs);
      if (!bench.wants(name)) continue;
      const auto medians = compare(
          name, waiters == 10 && work > 0s ? all : two, std::max<std::size_t>(400 / waiters, 2),
          [&](const Tool& tool) { return hand_offs(tool, bench.memory, waiters, work); });
      curves["flock, " + jobs][waiters] = medians[0];
      curves["hold, " + jobs][waiters] = medians[1];
    }
  }
  if (const auto path = os::variable("PLOT"); path && !curves.empty())
    write_file(*path, plot(curves));
  for (const bool both : {false, true}) {
    const std::string name =
        concat("next start after kill -9 of hold", both ? " and its guardian" : "");
    if (bench.wants(name))
      compare(name, two, 100,
              [&](const Tool& tool) { return after_kill(tool, bench.memory, both); });
  }
}

// On a pool each job takes all eight members, so that there is one hand-off at a time.
void measure_orders(const Bench& bench) {
  std::printf(
      "\n| Median (p99), ms | fair/arrival (spread) | arrival | fair |\n|---|---|---|---|\n");
  const auto tool = [&](const std::string& device) {
    return Tool{{bench.hold, device, "--"}, [&bench, device] { return bench.tickets(device) - 1; }};
  };
  if (bench.wants("fair order: running `true`"))
    compare("running `true`", {tool("npu"), tool("fair")}, 2000, one_run, "");
  for (const bool is_pool : {false, true}) {
    for (const Duration work : {Duration(5ms), Duration(0s)}) {
      const std::string name = concat("hand-off, 1000 waiters", is_pool ? " on a pool" : "",
                                      ", jobs of ", work / 1ms, " ms");
      if (!bench.wants("fair order: " + name)) continue;
      compare(
          name, {tool(is_pool ? "pool" : "npu"), tool(is_pool ? "fair-pool" : "fair")}, 2,
          [&](const Tool& one) { return hand_offs(one, bench.memory, 1000, work); }, "");
    }
  }
}

}  // namespace hold
