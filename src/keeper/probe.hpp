#pragma once

#include <boost/asio/posix/stream_descriptor.hpp>
#include "keeper/async.hpp"
#include "keeper/door.hpp"
#include "keeper/porter.hpp"
#include "os/children.hpp"
#include "os/process.hpp"
#include "os/spawn.hpp"
#include "turn/environment.hpp"

namespace hold {

// Asks the server how it is, for as long as the keeper stays in one state.
class Probe {
 public:
  Probe(asio::io_context& io, const PorterPost& post)
      : post_(post), socket_(io), exit_(io), pause_(io) {}

  void stop() {
    is_stopped_ = true;
    ErrorCode ignored;
    socket_.close(ignored);
    exit_.cancel(ignored);
    pause_.cancel();
  }
  bool is_stopped() const { return is_stopped_; }

  // There is no limit on these: a slow load is no failure, and the keeper limits the drain.
  Task<> until_ready() {
    while (!is_stopped_) {
      if (const bool ready = co_await is_ready(); ready) break;
      co_await pause();
    }
  }

  // One that does not answer may well be at work.
  Task<> until_not_busy() {
    while (!is_stopped_ && post_.request.settings.busy_cmd) {
      if (const auto code = co_await run(*post_.request.settings.busy_cmd); code.value_or(0) != 0)
        break;
      co_await pause();
    }
  }

 private:
  static constexpr Duration kPatience = 10s;

  Task<bool> is_ready() {
    const auto& command = post_.request.settings.ready_cmd;
    if (post_.plan.ready_url) {
      if (const bool answers = co_await answers_2xx(*post_.plan.ready_url); !answers)
        co_return false;
    }
    if (command) {
      const auto code = co_await run(*command);
      co_return code == 0;
    }
    if (post_.plan.ready_url) co_return true;
    const bool listens = co_await connect(socket_, post_.plan.upstream);
    ErrorCode ignored;
    socket_.close(ignored);
    co_return listens;
  }

  Task<bool> answers_2xx(const Plan::Url& url) {
    if (const bool listens = co_await connect(socket_, url.addresses); !listens) co_return false;
    const Patience patience(socket_, kPatience);
    ErrorCode error;
    co_await asio::async_write(socket_, asio::buffer(url.request), into(error));
    std::string reply(4096, '\0');
    std::size_t size = 0;
    while (!error && size < reply.size() && !contains(reply, "\r\n\r\n"))
      size += co_await socket_.async_read_some(asio::buffer(reply) + size, into(error));
    socket_.close(error);
    co_return reply.starts_with("HTTP/1.") && reply.substr(8, 2) == " 2";
  }

  // Its exit code, unless it had to be killed.
  Task<std::optional<int>> run(const std::string& line) {
    const Result<Pid> pid = is_stopped_ ? Error{} : start(line);
    if (!pid) co_return std::nullopt;
    ErrorCode error;
    exit_.assign(os::watch_exit(*pid).release(), error);
    const Patience patience(exit_, kPatience);
    co_await exit_.async_wait(asio::posix::stream_descriptor::wait_read, into(error));
    const bool has_ended = !error;
    exit_.close(error);
    os::kill_group_of(*pid);
    auto status = os::reap_child(*pid);
    for (; !status; status = os::reap_child(*pid)) co_await pause();
    co_return has_ended ? std::optional(status->code) : std::nullopt;
  }

  Result<Pid> start(const std::string& line) const {
    return os::spawn({.arguments = {"/bin/sh", "-c", line},
                      .environment = environment_without_queue(post_.request),
                      .empty_stdin = true,
                      .empty_stdout = true,
                      .apart = os::Command::Apart::kInOwnSession},
                     post_.events);
  }

  Task<> pause() {
    delay_ = std::min<Duration>(delay_ * 3 / 2, 250ms);
    pause_.expires_after(delay_);
    ErrorCode ignored;
    co_await pause_.async_wait(into(ignored));
  }

  const PorterPost& post_;
  Tcp::socket socket_;
  asio::posix::stream_descriptor exit_;
  asio::steady_timer pause_;
  Duration delay_ = 2ms;
  bool is_stopped_ = false;
};

}  // namespace hold
