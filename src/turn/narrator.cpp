#include "turn/narrator.hpp"

#include "base/escape.hpp"
#include "os/system.hpp"

namespace hold {

Narrator::Narrator(const Request& request) : request_(request), pid_(os::own_pid()) {}

void Narrator::open_log(const Paths& paths, const os::Dir& queue) {
  log_.reset();
  if (!paths.log) return;
  auto file = *paths.log == path_in(paths.queue, kQueueLogName)
                  ? queue.open_common(kQueueLogName, os::Dir::Writes::kAtEnd)
                  : os::open_to_append(*paths.log);
  if (file) {
    log_.emplace(file.take());
  } else {
    notice("going on without the log: " + file.error().message);
  }
}

void Narrator::tell(Verbosity from, std::string_view ours, std::string_view scripts) const {
  if (log_ || request_.is_script()) {
    const std::string line = concat("gpu-hold[", pid_, "] ", scripts, " ", timestamp(wall_now()));
    if (log_) log_->write(line);
    if (request_.is_script()) return os::say_bare(line);
  }
  if (request_.verbosity >= from) os::say(ours);
}

void Narrator::alarm(std::string_view text) const {
  tell(Verbosity::kQuiet, text, concat("::error::", text));
}

void Narrator::queued(std::string_view label, std::string_view ticket) const {
  detail(concat("queued '", one_line(label), "' as ", ticket));
}

void Narrator::waiting(std::size_t position, const Reason& reason) {
  const std::string key = concat(position, " ", reason.key);
  if (std::exchange(last_wait_, key) == key) return;
  const std::string place = concat("position ", position, " in the queue");
  const bool has_ticket = request_.program != Program::kKeeper;
  const std::string_view scripts = reason.scripts_text.empty() ? reason.text : reason.scripts_text;
  tell(Verbosity::kNormal,
       concat("waiting for ", request_.paths.device, has_ticket ? " at " + place : "", ": ",
              reason.text),
       concat(position == 1 ? "first in the queue" : place, ", ", scripts));
}

void Narrator::gave_up(std::string_view devices, Duration waited, std::string_view reason,
                       std::string_view head, std::string_view token) const {
  const Duration limit = request_.settings.wait;
  const std::string after =
      limit == 0s ? " is not free" : " did not come free in " + roughly(waited);
  tell(Verbosity::kNormal, concat(devices, after, ": ", reason),
       concat("::error::queue never came round after ", format_decimal(in_seconds(limit)),
              "s (head: ", head, ", token: ", token, ")"));
}

void Narrator::ticket_gone(std::string_view ticket, std::string_view queue) const {
  alarm(concat("my ticket ", ticket, " is gone from ", queue,
               ": somebody removed it, or a script under another account took it for dead"));
}

void Narrator::dropped(const Entry& ticket) const {
  const std::string text =
      concat("dropped stale ticket ", ticket.name,
             ticket.text.pid ? " (owner pid gone)" : " (damaged: it names no pid)");
  tell(ticket.text.pid ? Verbosity::kVerbose : Verbosity::kNormal, text, text);
}

void Narrator::took(std::string_view token, Duration waited,
                    std::optional<Temperature> temperature) const {
  const std::string die = temperature ? concat(temperature->celsius(), "C") : "unknown";
  const bool is_keeper = request_.program == Program::kKeeper;
  tell(last_wait_.empty() && !is_keeper ? Verbosity::kVerbose : Verbosity::kNormal,
       concat("took ", request_.paths.device,
              is_keeper ? "; starting the server" : " after " + roughly(waited)),
       concat("took ", token, " after ", whole_seconds(waited), "s (die ", die, ")"));
}

void Narrator::time_is_up() const {
  const Duration limit = request_.settings.time;
  tell(
      Verbosity::kNormal,
      concat("time limit of ", format_duration(limit), " reached; ending the command (-t sets it)"),
      concat("max hold of ", format_decimal(in_seconds(limit) / 60), " min reached"));
}

void Narrator::exited(int code, Duration ran) const {
  tell(Verbosity::kVerbose, concat("command exited ", code, " after ", roughly(ran)),
       concat("command exited ", code, " after ", whole_seconds(ran), "s"));
}

void Narrator::released(std::string_view token) const {
  detail(concat("released ", token));
}

void Narrator::complain(const std::string& text) {
  if (!is_among(text, complaints_)) notice(complaints_.emplace_back(text));
}

}  // namespace hold
