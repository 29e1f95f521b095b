#include "job/waiter.hpp"

#include "base/escape.hpp"
#include "os/system.hpp"

namespace hold {
namespace {

Result<Ticket> publish_ticket(const DeviceHold& device, const Queue& queue,
                              Ticket::Placing placing) {
  const Identity& who = device.who;
  const Request& request = device.request;
  TicketText text{.pid = who.pid,
                  .label = who.label,
                  .command = shell_words(who.command),
                  .id = who.id,
                  .pid_namespace = os::pid_namespace(),
                  .head_start = device.is_nested ? kNestedHeadStart : request.priority.head_start,
                  .inside = device.inside,
                  .devices = who.devices,
                  .time = placing.is_move ? device.ticket->text().limit() : request.settings.time,
                  .cap = request.priority.time,
                  .priority = request.priority.name};
  text.lease = request.lease.has_value();
  if (text.lease) text.acquirer = request.lease->acquirer;
  if (request.takes_members()) {
    text.count = request.hardware.count;
    text.members = Hardware::ids_of(request.hardware.members);
  }
  placing.lets_keeper_stay = device.lets_keeper_stay;
  return Ticket::publish(queue, text, who.enqueued, placing);
}

// Of those who come at once, each counts only the ones that came before it.
Result<> require_within_quota(const DeviceHold& device) {
  const Ticket& ticket = *device.ticket;
  const Request& request = device.request;
  const std::size_t most = request.settings.max_tickets;
  const std::size_t most_in_class = request.priority.max_tickets;
  if ((most == 0 && most_in_class == 0) || device.is_nested) return {};
  const Queue& queue = device.files->queue;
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

}  // namespace

Result<> take_tickets(DeviceHolds& devices) {
  std::optional<Stamp> stamp;
  for (auto device = devices.begin(); device != devices.end();) {
    device->ticket.reset();
    const auto got = stamp_of(
        device->ticket.emplace(TRY(publish_ticket(*device, device->files->queue, {stamp}))).name());
    const bool agrees = !stamp || got == stamp || device == devices.begin();
    device = agrees ? std::next(device) : devices.begin();
    stamp = got;
  }
  for (const DeviceHold& device : devices) TRY(require_within_quota(device));
  for (const DeviceHold& device : devices)
    device.log.queued(device.who.label, device.ticket->name());
  return {};
}

Result<> move_ticket(DeviceHold& device, DeviceFiles& files) {
  Ticket moved = TRY(publish_ticket(device, files.queue,
                                    {.stamp = stamp_of(device.ticket->name()), .is_move = true}));
  device.ticket.emplace(std::move(moved));
  if (files.paths.queue != device.files->paths.queue)
    device.log.notice("the queue has moved to " + files.paths.queue);
  device.files = &files;
  return {};
}

}  // namespace hold
