#include "queue/ticket.hpp"

#include <algorithm>
#include <cerrno>
#include <limits>

#include "base/limits.hpp"

namespace hold {
namespace {

// Never before a live ticket, so that a clock set back reorders nobody.
Stamp next_stamp(const Queue& queue, const Words& names) {
  constexpr Stamp kLatestBelievable = std::numeric_limits<std::int64_t>::max();
  const auto clock = static_cast<Stamp>(wall_now().time_since_epoch() / 1ns);
  for (auto name = names.rbegin(); name != names.rend(); ++name) {
    const auto stamp = stamp_of(*name);
    if (!stamp || *stamp > kLatestBelievable) continue;
    if (*stamp < clock) break;
    if (queue.inspect(*name).is_live()) return *stamp + 1;
  }
  return clock;
}

Result<> require_room(const Queue& queue, const Words& names) {
  if (names.size() < limits::kTickets) return {};
  const auto is_live = [&](const std::string& name) { return queue.inspect(name).is_live(); };
  if (static_cast<std::size_t>(std::ranges::count_if(names, is_live)) < limits::kTickets) return {};
  return Error{concat(queue.dir().path(), " already has ", limits::kTickets,
                      " tickets, which is the limit; try again when some have run")};
}

}  // namespace

Result<Ticket> Ticket::publish(const Queue& queue, const TicketText& text, WallTime enqueued,
                               std::optional<Stamp> stamp) {
  Ticket ticket(queue, TRY(os::Draft::create(queue.dir())));
  TRY(ticket.draft_.file().write(text.format(enqueued)));
  TRY(os::try_lock(ticket.draft_.file(), {kAliveByte.first, 2}, os::Lock::kExclusive));

  const bool in_order = TRY(queue.lock_order());
  const Result<> placed = ticket.take_place(text.label, stamp);
  if (!in_order || stamp) queue.raise_order_version();
  queue.unlock_order();
  if (!placed) return placed.error();
  return ticket;
}

Result<> Ticket::take_place(std::string_view label, std::optional<Stamp> stamp) {
  first_listing_ = TRY(list());
  TRY(require_room(queue_, *first_listing_));
  for (Stamp next = stamp ? *stamp : next_stamp(queue_, *first_listing_);; ++next) {
    const std::string name = ticket_name(next, label);
    Result<> published = draft_.publish(name);
    if (published) name_ = name;
    if (!published.failed_with(EEXIST)) return published;
  }
}

Ticket::Ticket(Ticket&& other) noexcept
    : queue_(other.queue_),
      draft_(std::move(other.draft_)),
      name_(std::exchange(other.name_, {})),
      first_listing_(std::move(other.first_listing_)),
      order_version_(std::move(other.order_version_)) {}

bool Ticket::is_gone() const {
  const auto named = queue_.dir().info(name_);
  return !named || named->inode != draft_.file().inode();
}

Result<Words> Ticket::list() {
  order_version_ = queue_.order_version();
  return queue_.names();
}

Result<Words> Ticket::names_ahead() {
  Words names = first_listing_ ? *std::exchange(first_listing_, std::nullopt) : TRY(list());
  names.erase(std::ranges::lower_bound(names, name_), names.end());
  return names;
}

// If these fail, we are waited for where we could have been passed.
void Ticket::mark_gated(std::string_view reason) const {
  const os::File& file = draft_.file();
  if (file.info().size < limits::kStateFile / 2)
    best_effort(file.write(TicketText::gate_line(reason)));
  best_effort(os::try_lock(file, kGatedByte, os::Lock::kExclusive));
}

void Ticket::mark_open() const {
  os::unlock(draft_.file(), kGatedByte);
}

void Ticket::mark_holding() const {
  os::unlock(draft_.file(), kWaitingByte);
}

// One that cannot be removed is dead without its locks, and the next waiter skips it.
void Ticket::remove() const {
  if (name_.empty()) return;
  best_effort(queue_.dir().remove(name_, draft_.file().inode()));
  os::unlock(draft_.file(), os::kAllBytes);
}

}  // namespace hold
