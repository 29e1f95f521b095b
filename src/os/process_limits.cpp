#include "os/process_limits.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace hold::os {
namespace {

constexpr int kIoPriorityOfProcess = 1;  // the kernel's IOPRIO_WHO_PROCESS

std::string allowed_cpus() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return "";
  Words numbers;
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) numbers.push_back(concat(cpu));
  }
  return join(numbers, ",");
}

void keep_to_cpus(std::string_view numbers) {
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  for (const std::string_view number : split(numbers, ',')) {
    if (const auto cpu = parse_number<std::size_t>(number)) CPU_SET(*cpu, &allowed);
  }
  sched_setaffinity(0, sizeof allowed, &allowed);
}

void apply_resource_limit(int resource, std::string_view soft, std::string_view hard) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0) return;
  limit.rlim_max = std::min(limit.rlim_max, parse_number<rlim_t>(hard).value_or(limit.rlim_max));
  limit.rlim_cur = std::min(limit.rlim_max, parse_number<rlim_t>(soft).value_or(limit.rlim_cur));
  setrlimit(resource, &limit);
}

}  // namespace

Words own_limits() {
  Words limits;
  for (int resource = 0; resource < RLIMIT_NLIMITS; ++resource) {
    // RLIMIT_LOCKS carries the mark of a hold, which a later run must not inherit.
    if (rlimit limit{}; resource != RLIMIT_LOCKS && getrlimit(resource, &limit) == 0)
      limits.push_back(concat("rlimit:", resource, ":", limit.rlim_cur, ":", limit.rlim_max));
  }
  limits.push_back(concat("nice:", getpriority(PRIO_PROCESS, 0)));
  limits.push_back(concat("io:", syscall(SYS_ioprio_get, kIoPriorityOfProcess, 0)));
  limits.push_back("cpus:" + allowed_cpus());
  return limits;
}

void apply_limits(const Words& limits) {
  for (const std::string& limit : limits) {
    const auto parts = split(limit, ':');
    if (parts.size() < 2) continue;
    if (parts[0] == "cpus") keep_to_cpus(parts[1]);
    const auto number = parse_number<int>(parts[1]);
    if (!number) continue;
    if (parts[0] == "rlimit" && parts.size() == 4)
      apply_resource_limit(*number, parts[2], parts[3]);
    if (parts[0] == "nice") setpriority(PRIO_PROCESS, 0, *number);
    if (parts[0] == "io") syscall(SYS_ioprio_set, kIoPriorityOfProcess, 0, *number);
  }
}

}  // namespace hold::os
