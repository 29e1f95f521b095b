#include "device/gates.hpp"

#include "base/escape.hpp"
#include "base/limits.hpp"
#include "os/process.hpp"

namespace hold {
namespace {

constexpr const char* kReleasedAt = ".released-at.";
constexpr const char* kCooldown = ".cooldown";

// What is left of a pause that began at the epoch second in a note. A note from the future (the
// clock was set back) would pause for as long as the clock's error, so it does not count.
std::optional<Duration> pause_left(const os::Dir& queue, const std::string& note, Duration pause) {
  if (pause == 0s) return std::nullopt;
  const std::string text = queue.read(note, limits::kKiB).value_or("");
  const auto began = parse_epoch(leading_digits(text), 1s);
  if (!began) return std::nullopt;
  const Duration passed = wall_now() - *began;
  return passed > -2s && passed < pause ? std::optional(pause - passed) : std::nullopt;
}

std::string epoch_second() {
  return concat(whole_seconds(wall_now().time_since_epoch()));
}

}  // namespace

GateReading Gates::read_without_notes() const {
  GateReading reading{.closed = std::nullopt, .temperature = thermometer_.read()};
  reading.closed = heat(reading.temperature);
  if (!reading.closed) reading.closed = thermal_flag();
  return reading;
}

GateReading Gates::read(const os::Dir& queue) const {
  GateReading reading = read_without_notes();
  if (!reading.closed) reading.closed = release_wait(queue);
  if (!reading.closed) reading.closed = cooldown(queue);
  return reading;
}

std::optional<ClosedGate> Gates::heat(std::optional<Temperature> temperature) const {
  const auto limit = settings_.start_below;
  if (!temperature || !limit || *temperature < *limit) return std::nullopt;
  return ClosedGate{"heat", concat("holding off: die at ", temperature->celsius(), "C, start gate ",
                                   limit->celsius(), "C")};
}

std::optional<ClosedGate> Gates::thermal_flag() const {
  if (!settings_.thermal_flag || settings_.ignore_thermal_flag) return std::nullopt;
  const std::string text = os::read_file(*settings_.thermal_flag, limits::kKiB).value_or("");
  const auto pid = parse_number<Pid>(trim(first_line(text)));
  if (!pid || !os::is_alive(*pid)) return std::nullopt;
  return ClosedGate{"thermal flag", concat("holding off: the thermal flag ",
                                           *settings_.thermal_flag, " (pid ", *pid, ") is up")};
}

std::optional<ClosedGate> Gates::release_wait(const os::Dir& queue) const {
  if (!label_) return std::nullopt;
  const auto left = pause_left(queue, kReleasedAt + safe_name(*label_), settings_.release_wait);
  if (!left) return std::nullopt;
  return ClosedGate{"release wait",
                    concat("releasing label waits ", whole_seconds(settings_.release_wait),
                           "s after its last hold (", whole_seconds(*left) + 1, "s to go)")};
}

std::optional<ClosedGate> Gates::cooldown(const os::Dir& queue) const {
  const auto left = pause_left(queue, kCooldown, settings_.cooldown);
  if (!left) return std::nullopt;
  return ClosedGate{"cooldown", concat("cooling down after a hot hold (", whole_seconds(*left) + 1,
                                       "s to go, then any label may start)")};
}

// A note that cannot be written costs a pause, never exclusion.
void Gates::note_release(const os::Dir& queue) const {
  if (label_) best_effort(queue.replace(kReleasedAt + safe_name(*label_), epoch_second() + "\n"));
}

std::optional<Temperature> Gates::note_heat(const os::Dir& queue) const {
  if (settings_.cooldown == 0s || !settings_.cooldown_at) return std::nullopt;
  const auto temperature = thermometer_.read();
  if (!temperature || *temperature < *settings_.cooldown_at) return std::nullopt;
  best_effort(queue.replace(kCooldown, concat(epoch_second(), " ", temperature->celsius(), "\n")));
  return temperature;
}

// The scripts leave a note for every label for ever, and every waiter has to list them.
void Gates::forget_old_releases(const os::Dir& queue) const {
  if (!label_) return;
  for (const std::string& note : queue.names_starting(kReleasedAt).value_or({})) {
    const auto info = queue.info(note);
    const bool is_old = info && info->age() > std::max<Duration>(24h, settings_.release_wait);
    if (is_old) best_effort(queue.remove(note, info->inode));
  }
}

}  // namespace hold
