// What hold costs with many waiters, a long history, or every guard switched on.

#include <sys/resource.h>

#include <csignal>
#include <cstdio>
#include <thread>

#include "format/record.hpp"
#include "harness.hpp"

namespace hold {
namespace {

double number_after(const std::string& path, std::string_view key) {
  const std::string text = must(os::read_file(path, 8192));
  return std::stod(text.substr(text.find(key)).substr(key.size()));
}

// A holder, and waiters behind it.
class Crowd {
 public:
  Crowd(const Bench& bench, std::size_t waiters, const std::string& device = "npu") {
    const std::string held = bench.memory / "held";
    pids_.push_back(
        start({bench.hold, device, "--", "sh", "-c", concat(">", held, "; exec sleep 600")}));
    wait_until([&] { return std::filesystem::remove(held); });
    while (pids_.size() <= waiters) pids_.push_back(start({bench.hold, device, "--", "true"}));
    wait_until([&] { return waiters == 0 || bench.tickets(device) > waiters; });
    std::this_thread::sleep_for(2s);
  }
  Crowd(const Crowd&) = delete;
  ~Crowd() {
    for (auto pid = pids_.rbegin(); pid != pids_.rend(); ++pid) {
      kill(*pid, SIGTERM);
      waitpid(*pid, nullptr, 0);
    }
  }

  // With their guardians and helpers.
  std::vector<os::Process> processes(std::size_t first) const {
    std::vector<os::Process> all;
    for (const pid_t pid : std::span(pids_).subspan(first))
      std::ranges::move(os::Process::find(Pid{pid}).value().with_descendants({"sleep"}),
                        std::back_inserter(all));
    return all;
  }

 private:
  std::vector<pid_t> pids_;
};

// Until it has said its place and its estimate.
Duration time_to_join(const Bench& bench, const std::string& device) {
  os::Pipe said = must(os::Pipe::open());
  fcntl(said.reader.get(), F_SETFL, 0);
  const Instant began = now();
  const pid_t pid = start({bench.hold, device, "--", "true"}, -1, -1, said.writer.get());
  if (char first = 0; read(said.reader.get(), &first, 1) != 1)
    throw std::runtime_error("a waiter said nothing");
  const Duration taken = now() - began;
  kill(pid, SIGTERM);
  waitpid(pid, nullptr, 0);
  return taken;
}

struct Cost {
  Samples times;
  long peak_kib = 0;
};

Cost cost_of(const Words& command, int rounds) {
  const os::Fd nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  Cost cost;
  for (int round = 0; round < rounds; ++round) {
    const Instant began = now();
    rusage used{};
    if (int status = 0;
        wait4(start(command, -1, nowhere.get()), &status, 0, &used) < 0 || status != 0)
      throw std::runtime_error("a measured command failed");
    cost.times.push_back(now() - began);
    cost.peak_kib = std::max(cost.peak_kib, used.ru_maxrss);
  }
  return cost;
}

// Another device's queue stands for the empty one, so that the two can take turns.
void measure_long_queue(const Bench& bench, const std::string& device, const std::string& empty,
                        const char* how) {
  std::filesystem::remove(bench.queue(device) +
                          "/.history.jsonl");  // the other has none to estimate from
  const Crowd crowd(bench, 1000, device);
  const Crowd nobody(bench, 0, empty);
  std::array<Samples, 2> joins;
  for (int round = 0; round < 200; ++round) {
    joins[0].push_back(time_to_join(bench, empty));
    joins[1].push_back(time_to_join(bench, device));
  }
  const std::array medians{quantile_ms(joins[0], 0.5), quantile_ms(joins[1], 0.5)};
  std::printf(
      "| joining 1,000 waiters%s | %.2f ms (p99 %.2f); %.2f times the %.2f ms with none |\n", how,
      medians[1], quantile_ms(joins[1], 0.99), medians[1] / medians[0], medians[0]);
  const Samples times = cost_of({bench.hold, "status", device}, 100).times;
  std::printf("| status with 1,000 waiters%s | %.1f ms (p99 %.1f) |\n", how,
              quantile_ms(times, 0.5), quantile_ms(times, 0.99));
}

// The holds end now, and begin `each` apart.
void write_history(const std::string& path, int holds, Duration each) {
  std::ofstream file(path);
  for (int number = 0; number < holds; ++number) {
    const WallTime started = wall_now() - (holds - number) * each;
    file << Record{.who = {.id = concat("id", number),
                           .label = concat("job-", number % 50),
                           .command = {"./bench", "--all"},
                           .enqueued = started - 2 * each,
                           .devices = {"npu"}},
                   .account = {},
                   .user = concat("runner", number % 7),
                   .started = started,
                   .ended = started + each / 2,
                   .waited = 2 * each,
                   .ran = each / 2,
                   .outcome = Outcome::kOk,
                   .exit_code = 0}
                .format();
  }
}

void measure_history(const Bench& bench, int holds) {
  const std::string path = bench.queue() + "/.history.jsonl";
  write_history(path, holds, Duration(24h * 7) / holds);
  for (const Words& command : {Words{bench.hold, "history", "--summary"}, {bench.hold, "report"}}) {
    const Cost cost = cost_of(command, 5);
    std::printf("| %s of %d records | %.0f ms, %ld MiB at most |\n",
                command.size() == 3 ? "summary" : "report", holds, quantile_ms(cost.times, 0.5),
                cost.peak_kib / 1024);
  }
  std::filesystem::remove(path);
}

// A hold a minute, so that both histories have the same records in the metrics' window of a day.
void measure_long_history(const Bench& bench) {
  const std::string short_history = bench.queue("fair") + "/.history.jsonl";
  const std::string long_history = bench.queue("fair-too") + "/.history.jsonl";
  write_history(short_history, 10'000, 1min);
  write_history(long_history, 1'000'000, 1min);
  for (const Words& arguments : {Words{"metrics"}, {"history", "--last", "5"}}) {
    std::array<Samples, 2> times;
    for (std::size_t round = 0; round < 60; ++round) {
      Words command{bench.hold};
      command.insert(command.end(), arguments.begin(), arguments.end());
      command.emplace_back(round % 2 == 0 ? "fair" : "fair-too");
      times.at(round % 2).push_back(cost_of(command, 1).times.at(0));
    }
    const std::array medians{quantile_ms(times[0], 0.5), quantile_ms(times[1], 0.5)};
    std::printf("| `%s` with a million records | %.1f ms; %.2f times the %.1f ms with 10,000 |\n",
                join(arguments, " ").c_str(), medians[1], medians[1] / medians[0], medians[0]);
  }
  std::filesystem::remove(short_history);
  std::filesystem::remove(long_history);
}

// On a made-up card, whose sensors answer at once.
void measure_guards(const Bench& bench) {
  const std::string root = bench.memory / "sysroot";
  const std::string card = root + "/sys/class/drm/card0/device";
  write_file(card + "/uevent", "DRIVER=amdgpu\nPCI_SLOT_NAME=0000:03:00.0\n");
  write_file(card + "/hwmon/hwmon0/temp1_input", "50000\n");
  write_file(card + "/hwmon/hwmon0/power1_average", "100000000\n");
  write_file(root + "/dev/dri/card0", "");
  write_file(root + "/dev/kmsg", "");
  std::filesystem::create_directory_symlink("/proc", root + "/proc");
  const std::map<std::string, std::string> guards{{"HOLD_SYSROOT", root},
                                                  {"HOLD_ABORT_AT", "95"},
                                                  {"HOLD_ON_FAULT", "abort"},
                                                  {"HOLD_ABORT_BELOW_MEMORY", "1MiB"}};
  for (const auto& [name, value] : guards) setenv(name.c_str(), value.c_str(), 1);
  const Crowd holder(bench, 0, "gpu");
  for (const auto& [name, value] : guards) unsetenv(name.c_str());
  std::this_thread::sleep_for(1s);  // some helpers start after the command
  const auto processes = holder.processes(0);
  if (std::ranges::count(processes, "hold-sensor", &os::Process::name) < 2)
    throw std::runtime_error("the sensors' helpers do not run");
  std::printf("| a hold with all guards and sampling, its %zu processes | %.3f%% of a core |\n",
              processes.size(), footprint_of(processes, 30s).cpu_percent);
}

// Eight made-up NVIDIA cards behind the tests' stand-in for NVML, which answers at once.
void measure_cards(const Bench& bench) {
  const std::string root = bench.memory / "cards";
  for (int number = 0; number < 8; ++number) {
    const std::map<std::string, std::string> files{{"bus", concat(number + 1)},
                                                   {"uuid", concat("GPU-", number)},
                                                   {"minor", concat(number)},
                                                   {"name", "NVIDIA H100"},
                                                   {"memory", "0"},
                                                   {"load", "0"},
                                                   {"temperature", "40"}};
    for (const auto& [name, text] : files)
      write_file(concat(root, "/nvml/", number, "/", name), text);
    write_file(concat(root, "/proc/driver/nvidia/gpus/0000:0", number + 1, ":00.0/information"),
               "");
    write_file(concat(root, "/dev/nvidia", number), "");
  }
  write_file(root + "/hold.toml", "[device.gpu]\nmembers = [0, 1, 2, 3, 4, 5, 6, 7]\n");
  const Words bare{"env", "HOLD_CONFIG=" + root + "/hold.toml", bench.hold};
  const Words real{
      "env",     bare[1], "BOX=" + root, "HOLD_SYSROOT=" + root, concat("LD_LIBRARY_PATH=", NVML),
      bench.hold};
  const auto compare = [&](const char* row, const Words& arguments) {
    std::array<Samples, 2> times;
    for (int round = 0; round < 200; ++round) {
      Words command = round % 2 == 0 ? bare : real;
      command.insert(command.end(), arguments.begin(), arguments.end());
      times.at(static_cast<std::size_t>(round % 2)).push_back(cost_of(command, 1).times.at(0));
    }
    std::printf("| %s | %.1f ms, and %.1f ms on a pool without cards |\n", row,
                quantile_ms(times[1], 0.5), quantile_ms(times[0], 0.5));
  };
  compare("running `true` on one of 8 idle cards", {"gpu", "--", "true"});
  const std::string config = std::getenv("HOLD_CONFIG");
  setenv("HOLD_CONFIG", (root + "/hold.toml").c_str(), 1);
  setenv("HOLD_COUNT", "all", 1);
  const Crowd crowd(bench, 1000, "gpu");
  unsetenv("HOLD_COUNT");
  setenv("HOLD_CONFIG", config.c_str(), 1);
  compare("status of 8 cards with 1,000 waiters", {"status", "gpu"});
}

}  // namespace

Footprint footprint_of(const std::vector<os::Process>& processes, Duration length) {
  const auto nanoseconds = [&] {
    double total = 0;
    for (const os::Process& process : processes) {
      clockid_t clock{};
      timespec used{};
      if (clock_getcpuclockid(static_cast<pid_t>(process.pid), &clock) != 0 ||
          clock_gettime(clock, &used) != 0)
        throw std::runtime_error("a measured process has ended");
      total += static_cast<double>(used.tv_sec) * 1e9 + static_cast<double>(used.tv_nsec);
    }
    return total;
  };
  const double before = nanoseconds();
  std::this_thread::sleep_for(length);
  Footprint footprint{(nanoseconds() - before) / 1e7 / in_seconds(length), 0};
  for (const os::Process& process : processes)
    footprint.pss_kib += number_after(concat("/proc/", process.pid, "/smaps_rollup"), "\nPss:");
  return footprint;
}

void measure_scale(const Bench& bench) {
  std::printf("\n| At scale | Median |\n|---|---|\n");
  std::filesystem::create_directories(bench.disk / "fleet/gpu-queue");
  for (const auto& [device, how] :
       {std::pair{"npu", ""}, {"fair", ", fair order"}, {"fair-pool", " on a pool, fair order"}}) {
    if (!bench.wants(concat("idle waiters", how))) continue;
    const Crowd crowd(bench, 200, device);
    // By then each has read the queue once more, for those who came after it.
    const Footprint at_first = footprint_of(crowd.processes(1), 200s);
    const auto [cpu_percent, pss_kib] = footprint_of(crowd.processes(1), 60s);
    std::printf(
        "| 200 idle waiters%s | %.3f%% of a core together (%.3f%% in their first 200 s), %.0f KiB "
        "each (PSS) |\n",
        how, cpu_percent, at_first.cpu_percent, pss_kib / 200);
  }
  if (bench.wants("joining, and status")) measure_long_queue(bench, "npu", "gpu", "");
  if (bench.wants("joining, and status, fair order")) {
    measure_long_queue(bench, "fair", "fair-too", ", fair order");
    measure_long_queue(bench, "fair-pool", "fair-too", " on a pool, fair order");
  }
  for (const int holds : {100'000, 1'000'000}) {
    if (bench.wants("summary and report")) measure_history(bench, holds);
  }
  if (bench.wants("a million records")) measure_long_history(bench);
  if (bench.wants("8 cards")) measure_cards(bench);
  if (bench.wants("guards")) measure_guards(bench);
}

}  // namespace hold
