#include "queue/queue.hpp"

#include <algorithm>

#include "os/system.hpp"

namespace hold {

Result<Queue> Queue::open(const Paths& paths, OnDropped on_dropped) {
  os::Dir dir = TRY(os::Dir::open_or_create(paths.queue));
  if (!os::is_writable(paths.queue)) return os::failure("write", "in " + paths.queue);
  os::File order = TRY(dir.open_common(".order", os::Dir::Writes::kAnywhere));
  return Queue(std::move(dir), std::move(order), can_judge_pids(paths), std::move(on_dropped));
}

Result<Words> Queue::names_in(const os::Dir& dir) {
  Words names;
  TRY(dir.for_each_name([&](std::string_view name) {
    if (!name.starts_with('.')) names.emplace_back(name);
  }));
  std::ranges::sort(names);
  return names;
}

bool Queue::can_judge_pids(const Paths& paths) {
  return !paths.shared || !os::is_guest_in(paths.fleet);
}

Entry Queue::inspect(const std::string& name) const {
  Entry entry = Entry::inspect(dir_, name, judge_pids_);
  const bool dead = entry.state == Entry::State::kDead;
  if (dead && dir_.remove(name, entry.info->inode)) on_dropped_(entry);
  return entry;
}

Result<bool> Queue::lock_order() const {
  return os::lock_within(order_, os::kAllBytes, os::Lock::kExclusive, 1s);
}

void Queue::unlock_order() const {
  os::unlock(order_, os::kAllBytes);
}

std::string Queue::order_version() const {
  return order_.read(64).value_or("");
}

// A fresh random value needs no lock, as an increment would. Failing costs order, not exclusion.
void Queue::raise_order_version() const {
  best_effort(order_.overwrite(os::random_id() + "\n"));
}

}  // namespace hold
