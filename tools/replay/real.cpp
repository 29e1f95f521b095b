#include <cmath>

#include "benchmark/harness.hpp"
#include "history/reader.hpp"
#include "os/system.hpp"
#include "replay.hpp"

namespace hold::replay {
namespace {

constexpr std::size_t kFirstAccount = 61001;

std::string as_seconds(Duration time, double speed) {
  return std::to_string(in_seconds(time) / speed);
}

void set_up(const Folder& folder, const Setup& setup, double speed) {
  namespace fs = std::filesystem;
  for (const char* name : {"", "fleet", "fleet/gpu-queue", "run"}) {
    fs::create_directories(folder / name);
    fs::permissions(folder / name, fs::perms::all);
  }
  fs::copy_file(HOLD_BINARY, folder / "hold");  // the checkout may be where only its owner can go
  Words members;
  while (members.size() < setup.members) members.push_back(concat(members.size()));
  write_file(folder / "hold.toml", concat("[device.gpu]\nmembers = [", join(members, ", "),
                                          "]\norder = '", setup.is_fair ? "fair" : "arrival",
                                          "'\nfair_delay = '", as_seconds(setup.fair_delay, speed),
                                          "s'\ngrace = '", as_seconds(setup.grace, speed), "s'\n"));
  for (const char* name : {"hold", "hold.toml"}) fs::permissions(folder / name, fs::perms(0755));
  clearenv();
  setenv("PATH", "/usr/bin:/bin", 1);
  for (const auto& [name, path] : std::map<std::string, std::string>{{"ONEBIT_HOLD_DIR", "fleet"},
                                                                     {"HOLD_CONFIG", "hold.toml"},
                                                                     {"HOLD_RUNTIME_DIR", "run"},
                                                                     {"HOME", "home"},
                                                                     {"HOLD_SYSROOT", "none"}})
    setenv(name.c_str(), (folder / path).c_str(), 1);
}

}  // namespace

// Each job is started only once the one before has its ticket, so that a burst keeps its order. Its
// wait counts from when it was due.
Starts run_for_real(const Trace& trace, const Setup& setup, double speed) {
  if (os::own_uid() != os::kRoot)
    throw std::runtime_error("--real needs root, to run as several accounts");
  const Folder folder("/dev/shm");
  set_up(folder, setup, speed);
  const auto shrunk = [&](Duration time) {
    return Duration(std::llround(static_cast<double>(time.count()) / speed));
  };
  const WallTime began = wall_now() - shrunk(trace[0].submitted);
  for (std::size_t number = 0; number < trace.size(); ++number) {
    const TraceJob& job = trace[number];
    std::this_thread::sleep_until(began + shrunk(job.submitted));
    const std::string account = concat(kFirstAccount + job.account);
    const pid_t pid =
        start({"setpriv", "--reuid", account, "--regid", account, "--clear-groups", folder / "hold",
               "gpu", "--quiet", "-l", concat(number), "--count", concat(job.count), "-t",
               job.limit == kForever ? "none" : as_seconds(job.limit, speed) + "s", "--", "sleep",
               as_seconds(job.duration, speed)});
    const std::string ending = concat(".", number);
    const auto is_its = [&](const std::string& name) { return name.ends_with(ending); };
    while (std::ranges::none_of(os::list_directory(folder / "fleet/gpu-queue"), is_its) &&
           waitpid(pid, nullptr, WNOHANG) == 0)
      std::this_thread::sleep_for(200us);
  }
  while (wait(nullptr) > 0) {
  }
  Starts starts(trace.size(), kForever);
  HistoryReader history = must(HistoryReader::open(folder / "fleet/gpu-queue"));
  while (const auto hold = history.next()) {
    if (const auto started = hold->time("started"))
      starts.at(std::stoul(hold->text("label"))) =
          Duration(std::llround(static_cast<double>((*started - began).count()) * speed));
  }
  if (std::ranges::count(starts, kForever) > 0) throw std::runtime_error("a job never ran");
  return starts;
}

}  // namespace hold::replay
