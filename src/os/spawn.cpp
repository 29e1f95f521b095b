#include "os/spawn.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

#define BOOST_POSIX_HAS_VFORK 1  // Boost asks POSIX, which has dropped it; Linux has not
#if __has_include(<boost/process/v1/child.hpp>)
#define BOOST_PROCESS_VERSION 1
#include <boost/process/v1/child.hpp>
#include <boost/process/v1/error.hpp>
#include <boost/process/v1/extend.hpp>
#include <boost/process/v1/posix.hpp>
#else
#include <boost/process/child.hpp>
#include <boost/process/error.hpp>
#include <boost/process/extend.hpp>
#include <boost/process/posix.hpp>
#endif

#include "base/escape.hpp"
#include "os/children.hpp"
#include "os/mark.hpp"

namespace hold::os {
namespace {

constexpr int kTagDescriptor = 50;  // clear of the numbers that scripts redirect by hand

std::string_view search_path(const Words& environment) {
  constexpr std::string_view kPrefix = "PATH=";
  for (const std::string_view entry : environment) {
    if (entry.starts_with(kPrefix)) return entry.substr(kPrefix.size());
  }
  return "/usr/local/bin:/usr/bin:/bin";
}

// 0, or why not.
int check_runnable(const std::string& path) {
  struct stat found {};
  if (stat(path.c_str(), &found) != 0) return ENOENT;
  if (S_ISDIR(found.st_mode)) return EISDIR;
  return access(path.c_str(), X_OK) == 0 ? 0 : errno;
}

Error cannot_run(const std::string& name, int cause) {
  const char* why = cause == ENOENT ? "command not found" : std::strerror(cause);
  return {concat(shorten(name, 200), ": ", why), cause};
}

std::vector<char*> pointers_to(const Words& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 3);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// Runs in the child, which shares our memory until its exec: system calls only.
void prepare_child(const Command& command, const Events& events) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (command.mark) wear_mark(*command.mark);
  for (const File& tag : command.tags) fcntl(tag.fd(), F_DUPFD, kTagDescriptor);
  if (command.own_session) setsid();
  if (command.empty_stdout) dup2(::open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
  if (command.empty_stdin) dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  events.restore_signals();
}

// By vfork: a second copy of our page tables would cost a sixth of a whole hold.
Result<Pid> exec_child(const std::string& program, const Words& arguments, const Command& command,
                       const Events& events) {
  namespace bp = boost::process;
  std::vector<char*> argv = pointers_to(arguments);
  std::vector<char*> envp = pointers_to(command.environment);
  std::error_code error;
  bp::child child(
      bp::posix::use_vfork, error, bp::extend::on_setup([&](auto& executor) {
        executor.exe = program.c_str();
        executor.cmd_line = argv.data();
        executor.env = envp.data();
      }),
      bp::extend::on_exec_setup([&](auto& /*executor*/) { prepare_child(command, events); }));
  if (error) return cannot_run(program, error.value());
  const Pid pid{child.id()};
  child.detach();  // it is reaped with the rest of its tree
  return pid;
}

bool is_text(const std::string& path) {
  return !contains(first_line(read_file(path, 80).value_or("")), {"\0", 1});
}

}  // namespace

Result<std::string> find_program(const std::string& name, const Words& environment) {
  if (name.empty()) return cannot_run("''", ENOENT);
  if (contains(name, "/")) {
    if (const int cause = check_runnable(name); cause != 0) return cannot_run(name, cause);
    return name;
  }
  int cause = ENOENT;
  const std::string_view path = search_path(environment);
  for (std::size_t begin = 0; begin <= path.size();) {
    const std::string_view directory = path.substr(begin, path.find(':', begin) - begin);
    const std::string candidate = path_in(directory.empty() ? "." : directory, name);
    const int problem = check_runnable(candidate);
    if (problem == 0) return candidate;
    if (problem == EACCES) cause = EACCES;
    begin += directory.size() + 1;
  }
  return cannot_run(name, cause);
}

Result<Pid> spawn(const Command& command, const Events& events) {
  const std::string program = TRY(find_program(command.arguments[0], command.environment));
  Result<Pid> pid = exec_child(program, command.arguments, command, events);
  if (pid.failed_with(ENOENT))
    return Error{program + ": the interpreter that it names is missing", ENOENT};
  if (!pid.failed_with(ENOEXEC) || !is_text(program)) return pid;
  // A text file with no #! line is a shell script.
  Words arguments{"sh", program};
  arguments.insert(arguments.end(), command.arguments.begin() + 1, command.arguments.end());
  return exec_child("/bin/sh", arguments, command, events);
}

Result<> run_tool(const Words& arguments) {
  Events events = TRY(Events::take_over_signals());
  const Result<Pid> pid = spawn({.arguments = arguments,
                                 .environment = {"PATH=/usr/sbin:/usr/bin:/sbin:/bin"},
                                 .empty_stdin = true},
                                events);
  std::optional<ExitStatus> status;
  while (pid && !(status = reap_child(*pid))) await_child(1s);
  events.restore_signals();
  if (!pid) return pid.error();
  if (status->code != 0)
    return Error{concat("`", shell_words(arguments), "` exited ", status->code)};
  return {};
}

}  // namespace hold::os
