#include "keeper/figures.hpp"

#include <utility>

#include "os/system.hpp"

namespace hold {

void FigureTracker::server_is_ready() {
  ServingPeriod& period = figures_.period;
  period.ready = wall_now();
  period.requests_waited = figures_.waiting;
  period.longest_wait = *period.ready - figures_.waiting_since.value_or(*period.ready);
  figures_.last_load = *period.ready - period.started.value_or(*period.ready);
}

void FigureTracker::demand_changed(const ProxyProcess::Demand& demand) {
  if (demand.waiting == 0) figures_.waiting_since.reset();
  if (demand.waiting > 0 && !figures_.waiting_since)
    figures_.waiting_since = wall_now() - (now() - demand.waiting_since);
  figures_.waiting = demand.waiting;
  figures_.refused = demand.turned_away;
}

const KeeperFigures& FigureTracker::current(const Machine& machine, const Settings& settings) {
  figures_.max_away = settings.max_away;
  figures_.min_serve = settings.min_serve;
  figures_.is_queued = machine.is_queued();
  figures_.failures = machine.failures();
  figures_.is_failing = machine.is_failing();
  const auto end = machine.turn_ends();
  if (std::exchange(turn_ends_, end) == end) return figures_;
  figures_.turn_ends.reset();
  if (end) {
    const Duration after_load = figures_.period.ready ? 0s : settings.min_serve;
    figures_.turn_ends = wall_now() + std::min<Duration>(*end - now(), 365 * 24h) + after_load;
  }
  return figures_;
}

}  // namespace hold
