#include "schedule/forecast.hpp"

#include <algorithm>

namespace hold {

void Forecast::add_running(Running hold, Duration length) {
  hold.ends_in = saturating_add(time_, hold.ends_in);
  holds_.push_back({std::move(hold), saturating_add(time_, length)});
}

std::size_t Forecast::add_waiter(Job job, Duration length, WallTime stamp) {
  auto next = waiters_.end();
  while (next != waiters_.begin() && std::prev(next)->stamp > stamp) --next;
  waiters_.insert(next, {starts_.size(), std::move(job), length, stamp});
  starts_.emplace_back();
  return starts_.size() - 1;
}

std::size_t Forecast::add_booking(Booking booking, Duration length) {
  bookings_.push_back(
      {starts_.size(), std::move(booking.job), length, WallTime::min(), time_ + booking.starts_in});
  starts_.emplace_back();
  return starts_.size() - 1;
}

PoolState Forecast::pool() const {
  PoolState pool{members_};
  pool.running.reserve(holds_.size());
  for (const Hold& hold : holds_) {
    Duration& ends_in = pool.running.emplace_back(hold.running).ends_in;
    if (ends_in != kForever) ends_in -= time_;
  }
  for (const Waiter& booking : bookings_)
    pool.bookings.push_back({booking.job, booking.not_before - time_});
  return pool;
}

// One at a time, as the real waiters do. Those that yield are taken to do so at once.
bool Forecast::start_next() {
  std::size_t busy = 0;
  for (const Hold& hold : holds_)
    if (hold.running.kind == Running::Kind::kHold && hold.running.vram == Size{})
      busy += hold.running.members.size();
  if (waiters_.empty() || busy == members_) return false;
  StartPlan plan(pool());
  std::size_t seen = 0;
  for (auto waiter = waiters_.begin(); waiter != waiters_.end() && !plan.is_full(); ++waiter) {
    Verdict verdict = plan.add(waiter->job);
    // Nobody passes under arrival order, and asking each would cost a long queue dearly.
    if ((verdict.kind == Verdict::Kind::kInOrder && waiter->job.can_pass) ||
        (depth_ > 0 && verdict.kind != Verdict::Kind::kAtLimit && ++seen > depth_))
      break;
    if (verdict.kind != Verdict::Kind::kStart) continue;
    const Job& job = waiter->job;
    verdict.members.resize(job.count);
    std::erase_if(holds_, [&](const Hold& hold) {
      const bool may_stay = hold.running.kind == Running::Kind::kHold || !verdict.needs_a_yield;
      return !may_stay && std::ranges::find_first_of(hold.running.members, verdict.members) !=
                              hold.running.members.end();
    });
    if (waiter->length > 0s) {
      add_running({job.account, std::move(verdict.members), job.length(),
                   job.is_preemptible ? Running::Kind::kPreemptible : Running::Kind::kHold,
                   job.grace, 0, job.vram, job.charge},
                  waiter->length);
    }
    starts_[waiter->number] = time_;
    waiters_.erase(waiter);
    return true;
  }
  return false;
}

void Forecast::run_until(Duration time) {
  for (;;) {
    std::erase_if(holds_, [&](const Hold& hold) { return hold.ends <= time_; });
    for (auto booking = bookings_.begin(); booking != bookings_.end();) {
      const auto due = booking++;
      if (due->not_before > time_) continue;
      due->job.is_due = true;
      waiters_.splice(
          std::ranges::find(waiters_, false, [](const Waiter& one) { return one.job.is_due; }),
          bookings_, due);
    }
    while (start_next()) {
    }
    Duration next = kForever;
    for (const Hold& hold : holds_) next = std::min(next, hold.ends);
    for (const Waiter& booking : bookings_) next = std::min(next, booking.not_before);
    time_ = std::min(next, time);
    if (next > time || next == kForever) return;
  }
}

}  // namespace hold
