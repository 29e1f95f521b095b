#include "base/escape.hpp"
#include "observe/outsiders.hpp"
#include "os/system.hpp"
#include "report/status.hpp"

namespace hold {
namespace {

std::string cell(std::string_view text, std::size_t width) {
  return fit(printable(shorten(text, 4 * width)), width);
}

std::string pid_text(std::optional<Pid> pid) {
  return pid ? concat(*pid) : "?";
}

std::vector<Words> rows_of(const DeviceStatus& device) {
  std::vector<Words> rows{{"", "LABEL", "ID", "USER", "PID", "CLASS", "LANE", "MEMBERS", "FOR",
                           "LEFT", "STARTS", "WHY", "COMMAND"}};
  for (const Holder& holder : device.holders) {
    rows.push_back({holder.is_keeper ? "keeper" : "holder", cell(holder.label, 60),
                    cell(holder.id.value_or("script"), 16), os::account_name(holder.account),
                    pid_text(holder.pid), cell(holder.priority, 16), cell(holder.lane, 16),
                    cell(join(holder.share.members, ","), 24), roughly(holder.used(wall_now())),
                    holder.left(wall_now()) ? roughly(*holder.left(wall_now())) : "", "",
                    holder.is_ending ? "ending" : cell(how_it_started(holder), 60),
                    cell(holder.command.value_or(""), 60)});
  }
  const WallTime time = wall_now();
  for (const WaiterStatus& waiter : device.waiters) {
    const TicketText& ticket = waiter.text;
    rows.push_back({waiter.is_a_booking() ? "booking" : concat(rows.size() - device.holders.size()),
                    cell(ticket.label, 60), cell(ticket.id.empty() ? "script" : ticket.id, 16),
                    waiter.user, pid_text(ticket.pid), cell(ticket.priority, 16),
                    cell(ticket.lane, 16), ticket.count > 0 ? concat("wants ", ticket.count) : "",
                    roughly(std::max<Duration>(time - waiter.since, 0s)), "",
                    waiter.eta ? "in " + roughly(*waiter.eta) : "", cell(waiter.reason, 100),
                    cell(ticket.command, 60)});
  }
  return rows;
}

std::string heading_of(const DeviceStatus& device, const Layout& layout) {
  constexpr std::array kStyles{Style::kGreen, Style::kYellow, Style::kCyan, Style::kRed,
                               Style::kRed};
  std::string rest;
  if (!device.members.empty()) {
    rest += concat(", ", device.free_members(), " of ", device.members.size(), " members free");
  }
  const auto booked = std::ranges::count_if(device.waiters, &WaiterStatus::is_a_booking);
  if (const auto waiting = std::ssize(device.waiters) - booked)
    rest += concat(", ", waiting, " waiting");
  if (booked > 0) rest += concat(", ", booked, " booked");
  if (device.keeper)
    rest += concat(", keeper (pid ", device.keeper->text.pid, ") ",
                   cell(device.keeper->text.state, 32));
  if (device.reason) rest += concat(" (", *device.reason, ")");
  return layout.line(
      {{device.paths.device, Style::kBold},
       {": ", Style::kPlain},
       {std::string(name_of(device.state)), kStyles.at(static_cast<std::size_t>(device.state))},
       {rest, Style::kPlain}});
}

}  // namespace

std::string status_text(const Statuses& devices, const Layout& layout) {
  std::string text;
  for (const DeviceStatus& device : devices) {
    text += heading_of(device, layout) +
            layout.table(rows_of(device), "  ", {"PID", "CLASS", "LANE", "ID"});
    if (!device.outsiders) text += layout.line({{"  its driver does not answer", Style::kRed}});
    for (const CardUser& user : device.outsiders.value_or(std::vector<CardUser>{}))
      text += layout.line(
          {{"  in use without a ticket: ", Style::kRed}, {describe(user), Style::kPlain}});
  }
  return text;
}

}  // namespace hold
