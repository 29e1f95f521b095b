#include "turn/lease.hpp"

#include <csignal>

#include "base/escape.hpp"
#include "base/limits.hpp"
#include "os/log.hpp"
#include "os/system.hpp"
#include "turn/environment.hpp"
#include "turn/take.hpp"

namespace hold {
namespace {

// Its only stderr is a pipe to the acquirer, so that it keeps none of the caller's open.
[[noreturn]] void hold_detached(Requests& requests, const os::Events& acquirers,
                                const os::Pipe& said, const os::Pipe& answer) {
  acquirers.restore_signals();
  os::leave_session();
  os::let_go_of_descriptors(said.writer.get(), answer.writer.get());
  for (Request& request : requests) request.lease->answer = answer.writer.get();
  const Result<Ending> ending = take_devices(requests);
  os::end_helpers();
  if (!ending) os::say(ending.error().message);
  os::exit_now(ending ? exit_for(*ending, requests[0]).code : kExitRefused);
}

}  // namespace

Result<Acquired> acquire_lease(Requests requests) {
  for (Request& request : requests) request.lease->acquirer = os::own_pid();
  os::Events events = TRY(os::Events::take_over_signals());
  if (requests[0].settings.with_parent) TRY(events.watch_caller());
  for (Request& request : requests) request.settings.with_parent = false;
  os::Pipe said = TRY(os::Pipe::open());
  os::Pipe answer = TRY(os::Pipe::open());
  const Pid hold = TRY(os::fork_into([&] { hold_detached(requests, events, said, answer); }));
  std::string lines;
  std::string variables;
  for (std::optional<Ending> interrupted;;) {
    const os::Event event = events.wait(kNever, {said.reader.get(), answer.reader.get()});
    if (!interrupted && (interrupted = interruption(event))) os::signal_child(hold, SIGTERM);
    const auto status = os::reap_child(hold);
    variables += os::read_available(answer.reader.get(), limits::kMiB);
    lines += os::read_available(said.reader.get(), limits::kMiB);
    for (const std::string& line : take_whole_lines(lines)) os::say_bare(line);
    if (interrupted && status) return Acquired{exit_for(*interrupted, requests[0]), {}};
    if (!interrupted && variables.ends_with("\n\n"))
      return Acquired{{}, take_whole_lines(variables)};
    if (status) return Acquired{{status->code != 0 ? status->code : kExitNeverStarted}, {}};
  }
}

bool answer_acquirer(const Request& request, const Words& environment, os::Events& events) {
  const Words before = environment_without_queue(request);
  std::string lines;
  for (const std::string& entry : environment) {
    if (!is_among(entry, before) || entry.starts_with("HOLD_DEVICES=") ||
        entry.starts_with("HOLD_MEMBERS"))
      lines += one_line(entry) + '\n';
  }
  for (const std::string& entry : before) {
    const std::string name = entry.substr(0, entry.find('='));
    const auto sets_it = [&](const std::string& other) { return other.starts_with(name + "="); };
    if (contains(entry, "=") && std::ranges::none_of(environment, sets_it)) lines += name + '\n';
  }
  events.stop_watching(request.lease->acquirer);
  return os::is_alive(request.lease->acquirer) &&
         os::write_all(request.lease->answer, lines + '\n');
}

}  // namespace hold
