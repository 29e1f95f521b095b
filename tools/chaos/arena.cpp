#include "arena.hpp"

#include <fcntl.h>
#include <grp.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <sys/wait.h>
#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <stdexcept>
#include "box_faults.hpp"
#include "detach/batch.hpp"
#include "os/dir.hpp"

namespace hold::chaos {
namespace {

namespace fs = std::filesystem;

constexpr gid_t kFleetGroup = 61000;

void share(const std::string& name, mode_t mode) {
  const bool has_group = geteuid() != 0 || chown(name.c_str(), 0, kFleetGroup) == 0;
  if (!has_group || chmod(name.c_str(), mode) != 0)
    throw std::runtime_error("cannot share " + name);
}

void create(const std::string& name, mode_t mode, bool is_directory) {
  const int made = is_directory ? mkdir(name.c_str(), mode) : close(creat(name.c_str(), mode));
  if (made != 0) throw std::runtime_error("cannot create " + name);
  share(name, mode);
}

bool become(uid_t account) {
  return setgroups(1, &kFleetGroup) == 0 && setgid(account) == 0 && setuid(account) == 0;
}

std::size_t count_paused_work() {
  std::size_t count = 0;
  std::ifstream history("run/background.work/queue/.history.jsonl");
  for (std::string line; std::getline(history, line);) {
    const auto record = nlohmann::json::parse(line, nullptr, false);
    if (record.is_object() && record.value("paused_s", 0.0) > 0) ++count;
  }
  return count;
}

}  // namespace

Arena::Arena(bool wants_small_disks) : root_(fs::temp_directory_path() / "hold-chaos.XXXXXX") {
  if (mkdtemp(root_.data()) == nullptr) throw std::runtime_error("cannot create " + root_);
  fs::current_path(root_);
  fs::permissions(".", fs::perms(0755));
  for (const char* name : {"bin", "fleet", "run", "jobs", "pins"}) create(name, 02775, true);
  has_small_disks_ = wants_small_disks && BoxFaults::mount_small_disks();
  for (const char* name : {"fleet", "jobs"}) share(name, 02775);
  for (const char* name : {"fleet/npu-queue", "fleet/gpu-queue"}) create(name, 02775, true);
  for (const char* name :
       {"witness", "journal", "stderr", "hold.toml", "fleet/other.lock", "pins/count"})
    create(name, 0664, false);
  // The checkout may be where only its owner can go.
  const char* other_build = std::getenv("HOLD");
  const std::string hold = other_build != nullptr ? other_build : HOLD_BIN "/hold";
  const std::map<std::string, std::string> programs{{"hold", hold},
                                                    {"hold-keeper", hold + "-keeper"},
                                                    {"hold-sensor", HOLD_BIN "/hold-sensor"},
                                                    {"hold-guard", HOLD_BIN "/hold-guard"},
                                                    {"payload", PAYLOAD},
                                                    {"polling-hold", POLLING_CLIENT}};
  for (const auto& [name, source] : programs) {
    fs::copy_file(source, "bin/" + name);
    fs::permissions("bin/" + name, fs::perms(0755));
  }

  const bool has_guard = std::getenv("WITH_GUARD") != nullptr;
  clearenv();
  if (has_guard) setenv("WITH_GUARD", "1", 1);
  const std::map<std::string, std::string> paths{{"HOME", "/home"},
                                                 {"ONEBIT_HOLD_DIR", "/fleet"},
                                                 {"HOLD_RUNTIME_DIR", "/run"},
                                                 {"HOLD_CONFIG", "/hold.toml"},
                                                 {"HOLD_SYSROOT", "/sysroot"},
                                                 {"PATH", "/bin:/usr/bin:/bin"}};
  for (const auto& [name, path] : paths) setenv(name.c_str(), (root_ + path).c_str(), 1);
  setenv("HOLD_GRACE", "3ms", 1);
  setenv("HOLD_QUIET_WAIT", "0", 1);
  setenv("HOLD_SETTLE", "2ms", 1);
  setenv("ASAN_OPTIONS", "detect_leaks=0", 1);  // that check cannot bear a stop
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
}

Arena::~Arena() {
  std::error_code ignored;
  if (has_small_disks_) BoxFaults::unmount_small_disks();
  if (!is_kept_) fs::remove_all(root_, ignored);
}

const std::string& Arena::keep() {
  is_kept_ = true;
  // The small disks end with this process.
  if (has_small_disks_)
    waitpid(start({"sh", "-c", "mkdir disks; cp -a fleet jobs disks"}, std::nullopt), nullptr, 0);
  return root_;
}

pid_t Arena::start(const Words& command, std::optional<uid_t> account) {
  std::vector<char*> argv;
  for (const std::string& word : command) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  const pid_t pid = fork();
  if (pid < 0) throw std::runtime_error("cannot fork");
  if (pid > 0) return pid;
  setsid();
  umask(077);
  setenv("HOLD_JOBS_DIR", fs::absolute(concat("jobs/", account.value_or(getuid()))).c_str(), 1);
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  dup2(open("stderr", O_WRONLY | O_APPEND), STDERR_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  closefrom(STDERR_FILENO + 1);
  if (!account || become(*account)) execvp(argv[0], argv.data());
  _exit(127);
}

Arena::Verdict Arena::judge() {
  Verdict verdict{.measured = fs::file_size("pins/count"), .paused = count_paused_work()};
  std::set<std::string> records;
  for (const char* device : {"npu", "gpu"}) {
    std::set<std::string> ids;
    std::ifstream history(concat("fleet/", device, "-queue/.history.jsonl"));
    for (std::string line; std::getline(history, line);) {
      const auto record = nlohmann::json::parse(line, nullptr, false);
      if (record.is_discarded()) continue;  // a kill can tear a line that crosses a page
      const auto id = record["id"].get<std::string>();
      // A lazy hold has a record for each period, and may have some without one.
      const nlohmann::json period = record.value("period", nlohmann::json());
      const bool may_repeat = record["label"] == kLazyLabel && period.is_null();
      if (!may_repeat && !ids.insert(id + period.dump()).second) ++verdict.wrong_records;
      if (period > 1 && device == std::string_view("npu")) ++verdict.later_periods;
      if (!records.insert(id).second) continue;
      if (record["outcome"] == "lost") ++verdict.lost;
      if (record["outcome"] == "preempted") ++verdict.preempted;
      if (record.value("backfilled", false)) ++verdict.backfilled;
      if (record.value("booked_for", nlohmann::json()).is_string() && !record["started"].is_null())
        ++verdict.booked;
    }
  }
  bool is_dirty = false;
  std::set<std::string> detached;
  std::ifstream journal("journal");
  for (std::string event, label, id, group; journal >> event >> label >> id >> group;) {
    ++(event != "overlap" ? verdict.starts : verdict.overlaps);
    if (event == "shares" || event == "joins") ++verdict.sharers;
    if (event == "joins") ++verdict.joiners;
    if ((label == kJobLabel || label == kDirtyLabel || label == kDetachedLabel ||
         label == kLazyLabel) &&
        !records.contains(id))
      ++verdict.wrong_records;
    if (label == kDetachedLabel && !detached.insert(id).second) ++verdict.repeated_jobs;
    if (label == "script") continue;                           // it knows of no block
    if (is_dirty && label != "-") ++verdict.skipped_cleanups;  // a clean-up has no label
    is_dirty = label == kDirtyLabel;
  }
  verdict.detached = detached.size();
  std::ifstream said("stderr");
  for (std::string line; std::getline(said, line);) {
    if (contains(line, "killed what the lost hold")) ++verdict.sweeps;
    if (contains(line, "SUMMARY: ")) verdict.leftovers.push_back(line);
  }
  for (const auto& entry : fs::recursive_directory_iterator(".")) {
    const std::string name = entry.path().filename();
    if (leading_digits(name).size() == 20 || name.starts_with("held") ||
        name.starts_with("lazy.") || name.starts_with("pinned.") ||
        contains(name, "-token.next.") || name.ends_with("-token"))
      verdict.leftovers.push_back(entry.path());
  }
  return verdict;
}

Words Arena::unfinished_batches(const std::string& status_file) {
  const auto status = nlohmann::json::parse(std::ifstream(status_file));
  Words ids;
  for (const nlohmann::json& batch : status.at("devices").at(0).at("jobs")) {
    if (batch.at("waiting") != 0 || batch.at("running") != 0 || batch.at("lost") != 0)
      ids.push_back(batch.at("id"));
  }
  return ids;
}

Words Arena::batches_after_a_failed_submission(const std::string& status_file) {
  const auto status = nlohmann::json::parse(std::ifstream(status_file));
  const std::string printed = os::read_file("stderr", std::string::npos).value_or("");
  const auto has_failed = [&](const std::string& job_or_batch) {
    const std::string id = job_or_batch.substr(0, Batch::kIdLength);
    return !fs::exists(fs::path(status_file).parent_path() / id) && !contains(printed, "\n" + id);
  };
  Words ids;
  for (const nlohmann::json& batch : status.at("devices").at(0).at("jobs")) {
    if (std::ranges::any_of(batch.at("after").get<Words>(), has_failed))
      ids.push_back(batch.at("id"));
  }
  return ids;
}

pid_t Arena::latest_group() {
  std::ifstream journal("journal", std::ios::ate);
  journal.seekg(-std::min<std::streamoff>(journal.tellg(), 12), std::ios::end);
  std::string last;
  for (std::string word; journal >> word;) last = word;
  return parse_number<pid_t>(last).value_or(0);
}

}  // namespace hold::chaos
