// hold-trace MAP COMMAND...: steps through each instruction that the program `hold` runs below
// COMMAND, and prints the linker's patterns for the sections that those are in. MAP is the linker's
// map of that program.

#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <string>
#include <unordered_set>

namespace {

using Addresses = std::unordered_set<std::uint64_t>;

bool runs_hold(pid_t pid) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/" + std::to_string(pid) + "/exe", ignored)
             .filename() == "hold";
}

Addresses trace(char** command) {
  if (fork() == 0) {
    ptrace(PTRACE_TRACEME, 0, 0, 0);
    execvp(command[0], command);
    _exit(127);
  }
  Addresses seen;
  std::map<pid_t, bool> is_hold;
  int status = 0;
  for (pid_t pid = 0; (pid = waitpid(-1, &status, __WALL)) > 0;) {
    if (!WIFSTOPPED(status)) continue;
    if (!is_hold.contains(pid) || status >> 16 == PTRACE_EVENT_EXEC) {
      is_hold[pid] = runs_hold(pid);
      ptrace(PTRACE_SETOPTIONS, pid, 0,
             PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC);
    }
    const int signal = WSTOPSIG(status);
    if (siginfo_t step{}; is_hold[pid] && ptrace(PTRACE_GETSIGINFO, pid, 0, &step) == 0)
      seen.insert(reinterpret_cast<std::uintptr_t>(step.si_addr));
    ptrace(is_hold[pid] ? PTRACE_SINGLESTEP : PTRACE_CONT, pid, 0,
           signal == SIGTRAP || signal == SIGSTOP ? 0 : signal);
  }
  return seen;
}

// The compiler numbers its copies of a function, and those numbers change.
std::string pattern_for(const std::string& section, const std::string& file) {
  if (const std::size_t at = file.find(".a("); at != std::string::npos && section.size() < 16) {
    const std::string archive = std::filesystem::path(file.substr(0, at + 2)).filename();
    return "*" + archive + ":" + file.substr(at + 3, file.size() - at - 4) + "(" + section + ")";
  }
  const std::size_t name = section.find("._");
  if (name == std::string::npos)
    return section == ".text" ? "*crt*.o(.text)" : "*(" + section + "*)";
  return "*(" + section.substr(0, section.find('.', name + 1)) + "*)";
}

// A section is four words there: its name, address, size and file.
std::set<std::string> patterns_for(const Addresses& seen, const char* map) {
  const std::set<std::uint64_t> sorted(seen.begin(), seen.end());
  std::set<std::string> patterns;
  std::ifstream words(map);
  for (std::string section, address, size, file; words >> section;) {
    if (!section.starts_with(".text") || section.ends_with(')') || !(words >> address)) continue;
    if (!address.starts_with("0x") || !(words >> size >> file) || file.starts_with('*')) continue;
    const std::uint64_t first = std::stoull(address, nullptr, 16);
    const auto next = sorted.lower_bound(first);
    if (first > 0 && next != sorted.end() && *next < first + std::stoull(size, nullptr, 16))
      patterns.insert(pattern_for(section, file));
  }
  return patterns;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const std::set<std::string> patterns = patterns_for(trace(argv + 2), argv[1]);
  for (const std::string& pattern : patterns) std::puts(pattern.c_str());
  return patterns.empty() ? 1 : 0;
}
