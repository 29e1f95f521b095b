#include "guard/cgroup.hpp"

#include <fcntl.h>
#include <ftw.h>
#include <unistd.h>

#include "base/limits.hpp"
#include "os/file.hpp"
#include "os/guard_socket.hpp"
#include "os/process.hpp"

namespace hold::guard {
namespace {

Result<> write_to(const std::string& file, const std::string& text) {
  const std::string path = os::kCgroups + file;
  const os::Fd fd(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (fd && os::write_all(fd.get(), text)) return {};
  return os::failure("write", path);
}

std::string read_from(const std::string& file) {
  return os::read_file(os::kCgroups + file, limits::kMiB).value_or("");
}

}  // namespace

Result<Cgroup> Cgroup::at(const std::string& path, const ProcessKey& holder) {
  if (is_named_for(holder, path)) return Cgroup(path);
  return Error{path + " is no cgroup of hold-guard's"};
}

Result<> Cgroup::add(Pid pid) const {
  if (os::cgroup_of(pid).starts_with(path_)) return {};
  const std::string directory = os::kCgroups + path_;
  if (mkdir(directory.c_str(), 0755) != 0 && errno != EEXIST)
    return os::failure("create", directory);
  return write_to(path_ + "cgroup.procs", concat(pid));
}

Result<> Cgroup::move_out(Pid pid) const {
  if (!os::cgroup_of(pid).starts_with(path_)) return {};
  const std::string above = path_.substr(0, path_.rfind('/', path_.size() - 2) + 1);
  const Result<> moved = write_to(above + "cgroup.procs", concat(pid));
  return moved.failed_with(ESRCH) ? Done{} : moved;
}

// What is forked meanwhile is left for the next call.
void Cgroup::move_all_out() const {
  const std::string pids = read_from(path_ + "cgroup.procs");
  for (const std::string_view pid : split(pids, '\n'))
    best_effort(move_out(parse_number<Pid>(pid).value_or(Pid{})));
}

// If it fails, remove() does too.
void Cgroup::kill() const {
  best_effort(write_to(path_ + "cgroup.kill", "1"));
}

bool Cgroup::remove() const {
  const std::string directory = os::kCgroups + path_;
  if (rmdir(directory.c_str()) == 0 || errno == ENOENT) return true;
  if (!contains(read_from(path_ + "cgroup.events"), "populated 0")) return false;
  const auto remove_one = [](const char* path, const struct stat*, int type, FTW*) {
    return type == FTW_DP ? rmdir(path) : 0;
  };
  return nftw(directory.c_str(), remove_one, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) == 0;
}

std::string Cgroup::usage() const {
  const std::string cpu = read_from(path_ + "cpu.stat");
  if (cpu.empty()) return "";
  const std::string peak = read_from(path_ + "memory.peak");
  return concat(value_after(cpu, "usage_usec").value_or("-"), " ", peak.empty() ? "-" : trim(peak));
}

}  // namespace hold::guard
