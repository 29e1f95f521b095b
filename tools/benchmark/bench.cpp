// Measures hold beside flock(1), interleaved in one run. docs/performance.md has the method.

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <functional>
#include <stdexcept>
#include <thread>

#include <sys/ptrace.h>
#include <csignal>
#include "harness.hpp"
#include "os/dir.hpp"
#include "os/process.hpp"
#include "os/spawn.hpp"
#include "os/system.hpp"

namespace hold {
namespace {

struct Tool {
  Words prefix;
  std::function<std::size_t()> queued;  // waiters, without the holder
};

pid_t start(const Tool& tool, const Words& command, int input = -1) {
  Words words = tool.prefix;
  words.insert(words.end(), command.begin(), command.end());
  return hold::start(words, input);
}

Samples one_run(const Tool& tool) {
  const Instant began = now();
  finish(start(tool, {"true"}));
  return {now() - began};
}

// So that no victim can act on the death of another.
void freeze(Pid victim) {
  const auto pid = static_cast<pid_t>(victim);
  if (ptrace(PTRACE_SEIZE, pid, 0, 0) != 0 || ptrace(PTRACE_INTERRUPT, pid, 0, 0) != 0)
    throw std::runtime_error(os::failure("trace", "a holder").message);
  waitpid(pid, nullptr, __WALL);
}

std::vector<std::array<Duration, 2>> take_stamps(const std::string& file) {
  const std::string bytes = must(os::read_file(file, std::string::npos));
  std::vector<std::array<Duration, 2>> stamps(bytes.size() / (2 * sizeof(Duration)));
  std::memcpy(stamps.data(), bytes.data(), bytes.size());
  std::filesystem::remove(file);
  return stamps;
}

Samples gaps_in(const std::string& file) {
  const auto stamps = take_stamps(file);
  Samples gaps;
  for (std::size_t next = 1; next < stamps.size(); ++next) {
    gaps.push_back(stamps[next][0] - stamps[next - 1][1]);
    if (gaps.back() < 0s) throw std::runtime_error("two payloads overlapped");
  }
  return gaps;
}

// Lines the waiters up behind a holder that reads a pipe, and then closes the pipe.
Samples hand_offs(const Tool& tool, const Folder& scratch, std::size_t waiters, Duration work) {
  os::Pipe gate = must(os::Pipe::open());
  std::vector<pid_t> pids{
      start(tool, {"sh", "-c", concat(">", scratch / "held", "; exec cat")}, gate.reader.get())};
  wait_until([&] { return std::filesystem::remove(scratch / "held"); });
  while (pids.size() <= waiters)
    pids.push_back(start(tool, {PAYLOAD_BINARY, scratch / "stamps", concat(work / 1us)}));
  wait_until([&] { return tool.queued() >= waiters; });
  std::this_thread::sleep_for(20ms);  // for the last of them to fall asleep
  gate.writer.close();
  for (const pid_t pid : pids) finish(pid);
  return gaps_in(scratch / "stamps");
}

// From a kill -9 of the holder until the next job's first time stamp. flock ends nothing, so
// there we kill the whole tree for it.
Samples after_kill(const Tool& tool, const Folder& scratch, bool with_guardian) {
  const pid_t holder =
      start(tool, {"sh", "-c", concat("sleep 600 & >", scratch / "held", "; wait")});
  wait_until([&] { return std::filesystem::remove(scratch / "held"); });
  const pid_t next = start(tool, {PAYLOAD_BINARY, scratch / "stamps", "0"});
  wait_until([&] { return tool.queued() >= 1; });
  std::this_thread::sleep_for(20ms);

  std::vector<os::Process> victims = os::Process::find(Pid{holder}).value().with_descendants({});
  if (victims.front().name == "hold") victims.resize(with_guardian ? 2 : 1);
  for (const os::Process& victim : victims) freeze(victim.pid);
  const Duration killed = now().time_since_epoch();
  for (const os::Process& victim : victims) kill(static_cast<pid_t>(victim.pid), SIGKILL);
  finish(next);
  for (const os::Process& victim : victims)
    waitpid(static_cast<pid_t>(victim.pid), nullptr, __WALL);
  return {take_stamps(scratch / "stamps").at(0)[0] - killed};
}

void compare(const std::string& name, const std::array<Tool, 2>& tools, int rounds,
             const std::function<Samples(const Tool&)>& measure) {
  std::array<Samples, 2> samples;
  for (int turn = 0; turn < 2 * rounds; ++turn) {
    const auto which =
        static_cast<std::size_t>((turn + 1) / 2 % 2);  // ABBA, so neither is always first
    std::ranges::copy(measure(tools[which]), std::back_inserter(samples[which]));
  }
  const auto& [flock, hold] = samples;
  std::printf("| %s | %.2f (%.2f) | %.2f (%.2f) | %.2f |\n", name.c_str(), quantile_ms(flock, 0.5),
              quantile_ms(flock, 0.99), quantile_ms(hold, 0.5), quantile_ms(hold, 0.99),
              quantile_ms(hold, 0.5) / quantile_ms(flock, 0.5));
  std::fflush(stdout);
}

std::size_t blocked_on(const std::string& lock_file) {
  const std::string inode = concat(":", must(os::info_of(lock_file)).inode.number, " ");
  const std::string locks = must(os::read_file("/proc/locks", std::string::npos));
  return static_cast<std::size_t>(std::ranges::count_if(
      split(locks, '\n'),
      [&](std::string_view line) { return contains(line, "->") && contains(line, inode); }));
}

void run(std::string_view only) {
  const Folder disk(os::variable("TMPDIR").value_or("/tmp"));
  const Folder memory("/dev/shm");
  std::filesystem::create_directories(disk / "fleet/npu-queue");
  std::ofstream(disk / "hold.toml") << "[device.npu]\ntime = \"20m\"\n";
  setenv("ONEBIT_HOLD_DIR", (disk / "fleet").c_str(), 1);
  setenv("HOLD_CONFIG", (disk / "hold.toml").c_str(), 1);
  setenv("HOME", (disk / "home").c_str(), 1);
  setenv("HOLD_RUNTIME_DIR", (memory / "run").c_str(), 1);
  setenv("PATH", ("/usr/bin:/bin:" + os::variable("PATH").value_or("")).c_str(), 1);

  const auto tickets = [&] {
    return must(must(os::Dir::open(disk / "fleet/npu-queue")).names_starting("0")).size();
  };
  const std::array tools{Tool{{must(os::find_program("flock", os::environment())), disk / "flock"},
                              [&] { return blocked_on(disk / "flock"); }},
                         Tool{{HOLD_BINARY, "npu", "--"}, [&] { return tickets() - 1; }}};

  std::printf("LANG=%s\n\n| median (p99), ms | flock | hold | ratio |\n|---|---|---|---|\n",
              os::variable("LANG").value_or("").c_str());
  const auto row = [&](const std::string& name, int rounds,
                       const std::function<Samples(const Tool&)>& measure) {
    if (contains(name, only)) compare(name, tools, rounds, measure);
  };
  row("running `true`", 2000, one_run);
  for (const Duration work : {Duration(5ms), Duration(0s)}) {
    for (const std::size_t waiters : {10, 1000}) {
      row(concat("hand-off, ", waiters, " waiters, jobs of ", work / 1ms, " ms"),
          waiters == 10 ? 40 : 2,
          [&](const Tool& tool) { return hand_offs(tool, memory, waiters, work); });
    }
  }
  for (const bool both : {false, true}) {
    row(concat("next start after kill -9 of ", both ? "hold and its guardian" : "hold"), 100,
        [&](const Tool& tool) { return after_kill(tool, memory, both); });
  }
  if (contains("keeper", only)) measure_keeper(disk);
}

}  // namespace
}  // namespace hold

int main(int argc, char** argv) {
  try {
    hold::run(argc > 1 ? argv[1] : "");
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "hold-bench: %s\n", error.what());
    return 1;
  }
}
