#include "os/log.hpp"

#include <poll.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/sink.h>
#include <unistd.h>

#include <climits>

#include <csignal>
#include "base/escape.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "os/mounts.hpp"

namespace hold::os {
namespace {

constexpr const char* kEraseLine = "\r\x1b[K";

// spdlog's own sinks open files by path and write through stdio. A shared log has to be opened
// without following links, and each line has to be one write.
class DescriptorSink final : public spdlog::sinks::sink {
 public:
  DescriptorSink(int fd, bool may_hang) : fd_(fd), may_hang_(may_hang) {}

  void log(const spdlog::details::log_msg& message) override {
    if (unwritten_.size() < limits::kMiB) {
      unwritten_ += std::exchange(is_live_, false) ? kEraseLine : "";
      unwritten_ += printable({message.payload.data(), message.payload.size()}) + '\n';
    }
    send();
  }
  void show_live(const std::string& line) {
    if (unwritten_.empty() || line.empty()) {
      if (std::exchange(is_live_, !line.empty()) || !line.empty()) unwritten_ += kEraseLine + line;
    }
    send();
  }
  void send() {
    if (may_hang_ && !unwritten_.empty() && !answers(fd_)) return;
    if (may_block_) return flush();
    // A pipe that polls as writable has room for PIPE_BUF bytes.
    for (pollfd room{fd_, POLLOUT, 0}; !unwritten_.empty() && poll(&room, 1, 0) == 1;) {
      write_all(fd_, std::string_view(unwritten_).substr(0, PIPE_BUF));
      unwritten_.erase(0, PIPE_BUF);
    }
  }
  void flush() override { write_all(fd_, std::exchange(unwritten_, {})); }
  void set_pattern(const std::string& /*pattern*/) override {}
  void set_formatter(std::unique_ptr<spdlog::formatter> /*formatter*/) override {}

  bool is_behind() const { return !unwritten_.empty(); }

  void never_block() {
    may_block_ = false;
    unwritten_.clear();  // in a forked process these lines are the parent's
  }

 private:
  int fd_;
  bool may_hang_;
  bool may_block_ = true;
  bool is_live_ = false;
  std::string unwritten_;
};

struct Stream {
  Stream(int fd, bool may_hang)
      : sink(std::make_shared<DescriptorSink>(fd, may_hang)), logger("", sink) {}

  void write(std::string_view line) {
    logger.log(spdlog::level::info, spdlog::string_view_t(line.data(), line.size()));
  }

  std::shared_ptr<DescriptorSink> sink;
  spdlog::logger logger;
};

Stream& standard_error() {
  static Stream stream(STDERR_FILENO, true);
  return stream;
}

std::string& name() {
  static std::string name = "hold";
  return name;
}

}  // namespace

void set_program_name(std::string new_name) {
  name() = std::move(new_name);
}

const std::string& program_name() {
  return name();
}

void say(std::string_view message) {
  say_bare(concat(name(), ": ", message));
}

void say_bare(std::string_view line) {
  standard_error().write(line);
}

void show_live(std::string_view line, std::size_t columns) {
  standard_error().sink->show_live(fit(printable(line), columns - 1));  // the last one would wrap
}

void never_wait_for_stderr() {
  standard_error().sink->never_block();
}

void flush_stderr() {
  if (!standard_error().sink->is_behind()) return;
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  standard_error().sink->flush();
}

struct LogFile::Parts {
  Parts(File opened, bool may_hang) : file(std::move(opened)), stream(file.fd(), may_hang) {}

  File file;
  Stream stream;
};

LogFile::LogFile(File file, bool may_hang)
    : parts_(std::make_unique<Parts>(std::move(file), may_hang)) {}
LogFile::LogFile(LogFile&&) noexcept = default;
LogFile& LogFile::operator=(LogFile&&) noexcept = default;
LogFile::~LogFile() = default;

void LogFile::write(std::string_view line) const {
  parts_->stream.write(line);
}

}  // namespace hold::os
