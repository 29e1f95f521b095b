#pragma once

#include <optional>
#include <string>

#include "device/thermometer.hpp"
#include "os/dir.hpp"

namespace hold {

// How often a waiter looks at a closed gate. No sensor can wake it.
constexpr Duration kGatePoll = 250ms;

struct ClosedGate {
  std::string_view name;
  std::string reason;  // in the scripts' words, which callers search logs for
};

struct GateReading {
  std::optional<ClosedGate> closed;
  std::optional<Temperature> temperature;
};

// What may keep a hold from starting although the device is free: heat, the thermal flag, its
// label's release wait, and the cooldown after a hot hold. The last two are notes in the queue,
// shared with the scripts.
class Gates {
 public:
  // Without a label there is no release wait.
  Gates(std::string_view device, const Settings& settings, std::optional<std::string> label)
      : settings_(settings), label_(std::move(label)), thermometer_(device, settings) {}

  GateReading read(const os::Dir& queue) const;
  GateReading read_without_notes() const;
  const Thermometer& thermometer() const { return thermometer_; }

  void note_release(const os::Dir& queue) const;
  // Returns the temperature if that started a cooldown.
  std::optional<Temperature> note_heat(const os::Dir& queue) const;
  void forget_old_releases(const os::Dir& queue) const;

 private:
  std::optional<ClosedGate> heat(std::optional<Temperature> temperature) const;
  std::optional<ClosedGate> thermal_flag() const;
  std::optional<ClosedGate> release_wait(const os::Dir& queue) const;
  std::optional<ClosedGate> cooldown(const os::Dir& queue) const;

  const Settings& settings_;
  std::optional<std::string> label_;
  Thermometer thermometer_;
};

}  // namespace hold
