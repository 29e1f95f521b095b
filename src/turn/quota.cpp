#include "turn/quota.hpp"

#include "os/system.hpp"

namespace hold {

// Of those who come at once, each counts only the ones that came before it.
Result<> require_within_quota(const Turn& turn, const Ticket& ticket) {
  const Request& request = turn.request;
  const std::size_t most = request.settings.max_tickets;
  const std::size_t most_in_class = request.priority.max_tickets;
  if ((most == 0 && most_in_class == 0) || turn.is_nested) return {};
  const Queue& queue = turn.station->queue;
  const auto arrival = [](const std::string& name, const TicketText& text) {
    return stamp_of(name).value_or(0) + static_cast<Stamp>(text.head_start / 1ns);
  };
  const Stamp own = arrival(ticket.name(), ticket.text());
  std::size_t all = 0;
  std::size_t in_class = 0;
  for (const std::string& name : TRY(queue.names())) {
    if (const auto info = queue.dir().info(name); !info || info->owner != os::own_uid()) continue;
    const Entry entry = queue.inspect(name);
    if (!entry.is_live() || arrival(name, entry.text) >= own) continue;
    ++all;
    if (entry.text.priority == request.priority.name) ++in_class;
  }
  const bool is_class_full = most_in_class > 0 && in_class >= most_in_class;
  if (!is_class_full && (most == 0 || all < most)) return {};
  return Error{concat("REFUSED: ", os::own_account_name(), " already has ",
                      is_class_full ? in_class : all, " of the tickets for ", request.paths.device,
                      is_class_full ? concat(" in the class '", request.priority.name, "'") : "",
                      ", and max_tickets is ", is_class_full ? most_in_class : most,
                      "; try again when one has ended")};
}

}  // namespace hold
