#include "os/spawn.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#if __has_include(<boost/process/v1/child.hpp>)
#define BOOST_PROCESS_VERSION 1
#include <boost/process/v1/child.hpp>
#include <boost/process/v1/error.hpp>
#include <boost/process/v1/extend.hpp>
#else
#include <boost/process/child.hpp>
#include <boost/process/error.hpp>
#include <boost/process/extend.hpp>
#endif

#include "base/escape.hpp"
#include "os/log.hpp"
#include "os/mark.hpp"

namespace hold::os {
namespace {

constexpr int kNotFound = 127;
constexpr int kNotRunnable = 126;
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

[[noreturn]] void give_up(const Error& error) {
  say(error.message);
  _exit(error.code == ENOENT ? kNotFound : kNotRunnable);
}

std::vector<char*> pointers_to(Words& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

// What the forked child does until, and in place of, its exec.
class Launch {
 public:
  Launch(Command command, const Events& events, Pipe& go)
      : command_(std::move(command)), events_(events), go_(go) {}

  void before_exec(auto& executor) {
    go_.writer.close();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (command_.mark) wear_mark(*command_.mark);
    if (command_.tag != nullptr) take_tag();
    if (command_.empty_stdin) empty_stdin();
    await_word();

    auto found = find_program(command_.arguments[0], command_.environment);
    if (!found) give_up(found.error());
    program_ = found.take();
    argv_ = pointers_to(command_.arguments);
    envp_ = pointers_to(command_.environment);
    executor.exe = program_.c_str();
    executor.cmd_line = argv_.data();
    executor.env = envp_.data();
    events_.restore_signals();
  }

  // A text file with no #! line is a shell script, as it is for a shell.
  [[noreturn]] void exec_failed(int cause) {
    if (cause == ENOEXEC &&
        !contains(first_line(read_file(program_, 80).value_or("")), {"\0", 1})) {
      command_.arguments[0] = program_;
      command_.arguments.insert(command_.arguments.begin(), "sh");
      execve("/bin/sh", pointers_to(command_.arguments).data(), envp_.data());
    }
    if (cause == ENOENT) give_up({program_ + ": the interpreter that it names is missing", cause});
    give_up(cannot_run(program_, cause));
  }

 private:
  void take_tag() const {
    const std::string path = concat("/proc/self/fd/", command_.tag->fd());
    const File own(Fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC)), path);
    if (try_lock(own, command_.tag_bytes, Lock::kShared)) fcntl(own.fd(), F_DUPFD, kTagDescriptor);
  }

  static void empty_stdin() {
    dup2(Fd(::open("/dev/null", O_RDONLY | O_CLOEXEC)).get(), STDIN_FILENO);
  }

  // The word ends in a NUL, which tells it from the parent's death.
  void await_word() {
    std::string word;
    std::array<char, 512> chunk;
    while (!word.ends_with('\0')) {
      const ssize_t got = read(go_.reader.get(), chunk.data(), chunk.size());
      if (got <= 0) _exit(0);
      word.append(chunk.data(), static_cast<std::size_t>(got));
    }
    word.pop_back();
    if (!word.empty()) command_.environment.push_back(std::move(word));
  }

  Command command_;
  const Events& events_;
  Pipe& go_;
  std::string program_;
  std::vector<char*> argv_;
  std::vector<char*> envp_;
};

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

Result<ParkedProcess> ParkedProcess::park(const Command& command, const Events& events) {
  namespace bp = boost::process;
  Pipe go = TRY(Pipe::open());
  std::optional<Launch> launch;  // made in the child, whose time is not yet precious
  // With ignore_error Boost returns at the fork and does not wait for the exec.
  bp::child child(bp::ignore_error, bp::extend::on_exec_setup([&](auto& executor) {
                    launch.emplace(command, events, go).before_exec(executor);
                  }),
                  bp::extend::on_exec_error([&](auto& /*executor*/, const std::error_code& error) {
                    launch->exec_failed(error.value());
                  }));
  if (!child.valid()) return failure("start", "a process");
  const Pid pid{child.id()};
  child.detach();  // it is reaped with the rest of its tree
  return ParkedProcess(pid, std::move(go.writer));
}

ParkedProcess::~ParkedProcess() {
  if (!go_) return;
  kill(static_cast<pid_t>(pid_), SIGKILL);
  waitpid(static_cast<pid_t>(pid_), nullptr, 0);
}

void ParkedProcess::start(std::string_view variable) {
  write_all(go_.get(), concat(variable, '\0'));  // if it has died, its status tells
  go_.close();
}

}  // namespace hold::os
