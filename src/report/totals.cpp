#include "report/totals.hpp"

namespace hold {

std::size_t outcome_index(const PastHold& hold) {
  return static_cast<std::size_t>(std::ranges::find(kOutcomeNames, hold.text("outcome")) -
                                  kOutcomeNames.begin());
}

void Totals::add(const PastHold& hold) {
  ++holds;
  if (const std::size_t index = outcome_index(hold); index < outcomes.size()) ++outcomes.at(index);
  const double ran = hold.number("run_s").value_or(0);
  wait_s += hold.number("wait_s").value_or(0);
  run_s += ran;
  const std::size_t members = std::max<std::size_t>(hold.words("members").size(), 1);
  held_s += ran * static_cast<double>(members +
                                      std::max<std::size_t>(hold.words("devices").size(), 1) - 1);
  if (const auto busy = hold.number("device_s")) device_s = device_s.value_or(0) + *busy;
  if (const auto joules = hold.number("energy_j")) {
    energy_j = energy_j.value_or(0) + *joules;
    ++with_energy;
  }
}

void Totals::add(const Totals& other) {
  holds += other.holds;
  std::ranges::transform(outcomes, other.outcomes, outcomes.begin(), std::plus());
  wait_s += other.wait_s;
  run_s += other.run_s;
  held_s += other.held_s;
  if (other.device_s) device_s = device_s.value_or(0) + *other.device_s;
  if (other.energy_j) energy_j = energy_j.value_or(0) + *other.energy_j;
  with_energy += other.with_energy;
}

// By nearest rank.
std::optional<Duration> percentile(std::vector<Duration>& samples, unsigned percent) {
  if (samples.empty()) return std::nullopt;
  if (!std::ranges::is_sorted(samples)) std::ranges::sort(samples);
  return samples[std::max<std::size_t>((samples.size() * percent + 99) / 100, 1) - 1];
}

}  // namespace hold
