#include "admin/commands.hpp"
#include "base/escape.hpp"
#include "observe/bookings.hpp"
#include "observe/occupancy.hpp"
#include "settings/settings.hpp"

namespace hold {
namespace {

struct Promise {
  std::string to;
  WallTime start;
};

// To each booking, and then to the head.
std::vector<Promise> promises_in(const Paths& paths, const os::Dir& queue, const Words& names,
                                 const Members& members, const Occupancy& occupancy) {
  QueuePlan plan(paths, members, occupancy, read_bookings(queue, names));
  for (auto name = names.begin(); name != names.end() && !plan.head(); ++name)
    plan.add(queue, *name);
  const auto in = [](Duration time) {
    return time == kForever ? WallTime::max() : wall_now() + time;
  };
  std::vector<Promise> promises;
  for (const QueuedTicket& booking : plan.bookings())
    promises.push_back({"the booking " + quoted_label(booking.text.label),
                        in(plan.plan().promise_to(promises.size()))});
  if (const auto& head = plan.head();
      head && (head->text.backfill || head->text.booked_for) && !head->text.preemptible)
    promises.push_back({quoted_label(head->text.label), in(*plan.plan().promise())});
  return promises;
}

Result<> check_copy(const Target& target, const Target::Copy& copy, Duration more,
                    const Members& members) {
  QueuedTicket longer = QueuedTicket::of(copy.entry);
  longer.text.extensions.push_back({std::min<Duration>(more, 99 * 365 * 24h), ""});
  if (!copy.holds && longer.text.fair)
    return Error{concat("REFUSED: ", target.describe(),
                        " has its place for the limit that it asked for; cancel it and queue it "
                        "again with a longer -t, or have root use --force")};
  if (!copy.holds)
    return longer.text.booked_for ? require_no_overlap(copy.paths, members, longer) : Done{};

  Occupancy occupancy = observe_occupancy(copy.paths, kByPid);
  const auto own = std::ranges::find_if(
      occupancy.holders, [&](const Held& held) { return copy.entry.belongs_to(held.holder); });
  if (own == occupancy.holders.end()) return {};
  const os::Dir queue = TRY(os::Dir::open(copy.paths.queue));
  const Words names = TRY(Queue::names_in(queue));
  const std::vector<Promise> before = promises_in(copy.paths, queue, names, members, occupancy);
  const Duration ends_in = running_of(*own, members).ends_in;
  own->holder.limit = longer.text.limit();
  const std::vector<Promise> after = promises_in(copy.paths, queue, names, members, occupancy);
  // The clock has moved on between the two.
  constexpr Duration kSlack = 100ms;
  for (std::size_t at = 0; at < std::min(before.size(), after.size()); ++at) {
    if (after[at].start - kSlack <= before[at].start) continue;
    const Duration room = before[at].start - wall_now() - ends_in;
    return Error{concat(
        "REFUSED: extending ", target.describe(), " would delay ", before[at].to,
        ", which is promised a start by ", clock_time(before[at].start), "; ",
        room >= 1s ? concat("ask for ", roughly(room), " at most") : "queue the rest as a new hold",
        ", or have root use --force")};
  }
  return {};
}

}  // namespace

Result<> require_promises_kept(const Target& target, Duration more, const Config& config) {
  if (!target.entry().locked || target.entry().text.limit() == kForever) return {};
  for (const Target::Copy& copy : target.copies) {
    const std::string& device = copy.paths.device;
    const Settings settings =
        TRY(resolve_settings({device, device}, config)).for_the_whole_device();
    TRY(check_copy(target, copy, more,
                   members_of(Hardware::of(device, settings, 2s).value_or({}))));
  }
  return {};
}

}  // namespace hold
