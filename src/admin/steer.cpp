#include <csignal>

#include "admin/commands.hpp"
#include "base/escape.hpp"
#include "claim/holder.hpp"
#include "claim/token.hpp"
#include "os/log.hpp"
#include "os/system.hpp"

namespace hold {
namespace {

std::string by_and_why(std::string_view reason) {
  return concat(os::caller_name(), reason.empty() ? "" : ": ", shorten(reason, 400));
}

// A script cannot be told why. One that waits finds its ticket gone.
Result<> cancel_script(const Target& target) {
  if (!target.copies[0].holds) return target.remove_tickets();
  const auto owner = owner_of(target.entry());
  const bool has_ticket_in_tree =
      owner && std::ranges::any_of(owner->with_descendants({}), [&](const os::Process& process) {
        const auto token = FoundToken::look(target.copies[0].paths.token, kByPid);
        return token && process.has_in_environment(concat(kTicketVariable, "=", token->text.line));
      });
  if (!has_ticket_in_tree || !owner->signal(SIGTERM))
    return Error{concat(target.describe(),
                        " is a script's, and its pid cannot be proved to be that script; check it, "
                        "and end it with kill")};
  return {};
}

}  // namespace

Result<> ask_to_end(const Target& target, std::string_view reason) {
  if (target.entry().locked) {
    // If it starts at this moment, it finds the line as a holder.
    const Result<> noted = target.append(TicketText::cancelled_line(by_and_why(reason)));
    if (!noted && !noted.failed_with(ENOENT)) return noted.error();
    if (!target.copies[0].holds) TRY(target.remove_tickets());
    wake_owner_of(target.entry());
  } else {
    TRY(cancel_script(target));
  }
  return {};
}

Result<> cancel(const Target& target, std::string_view reason) {
  TRY(ask_to_end(target, reason));
  const bool is_gone = comes_true([&] { return target.is_gone(); });
  return os::print(printable(concat("cancelled ", target.describe(),
                                    is_gone ? "" : "; it gets KILL if it outlasts its grace")) +
                   "\n");
}

Result<> extend(const Target& target, Duration more, std::string_view reason) {
  const TicketText& text = target.entry().text;
  if (!target.entry().locked)
    return Error{target.describe() + " is a script's, whose limit cannot be changed"};
  if (text.cancelled) return Error{target.describe() + " has been cancelled"};
  const Paths& paths = target.copies[0].paths;
  const auto is_ending = [&](const Holder& holder) {
    return holder.id == text.id && holder.is_ending;
  };
  if (std::ranges::any_of(find_holders(paths, kByPid), is_ending))
    return Error{target.describe() + " is already being ended; start it again with a longer -t"};
  const Duration limit = text.limit();
  if (limit == kForever) return os::print(printable(target.describe()) + " has no time limit\n");
  if (text.cap != kForever && more > text.cap - limit) {
    return Error{concat(
        "REFUSED: the class ", quoted_label(text.priority), " caps ", target.describe(), " at ",
        format_duration(text.cap), ", and its limit is ", format_duration(limit),
        text.cap > limit ? concat("; ask for ", format_duration(text.cap - limit), " at most")
                         : " already")};
  }
  TRY(target.append(
      TicketText::extend_line(std::min<Duration>(more, 99 * 365 * 24h), by_and_why(reason))));
  const auto owner = target.copies[0].holds ? owner_of(target.entry()) : std::nullopt;
  if (owner && !owner->is_stopped()) wake_owner_of(target.entry());
  const auto has_old_limit = [&](const Holder& holder) {
    return holder.id == text.id && holder.limit <= limit;
  };
  if (!comes_true([&] { return std::ranges::none_of(find_holders(paths, kByPid), has_old_limit); }))
    os::say("its guardian has not answered yet");
  return os::print(printable(concat("the limit of ", target.describe(), " is now ",
                                    format_duration(more == kForever ? more : limit + more))) +
                   "\n");
}

}  // namespace hold
