#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.hpp"
#include "base/time.hpp"
#include "base/units.hpp"
#include "device/hardware.hpp"
#include "device/thermometer.hpp"
#include "os/dir.hpp"

namespace hold {

// How often a waiter looks at a closed gate. No sensor can wake it.
constexpr Duration kGatePoll = 250ms;

struct ClosedGate {
  std::string_view name;
  std::string reason;  // in the scripts' words, which callers search logs for
  Duration recheck = kGatePoll;
  // How the scripts refuse, where they do not wait.
  std::optional<std::string> refusal{};
  bool may_be_keepers = true;  // its server may be the cause
};

struct GateReading {
  std::optional<ClosedGate> closed;
  std::optional<Temperature> temperature;
  Words complaints;  // of what could not be read, and so closes no gate
};

// What may keep a hold from starting although the device is free. The release wait and the cooldown
// are notes in the queue, shared with the scripts.
class Gates {
 public:
  // Without a label there is no release wait.
  Gates(std::string_view device, const Settings& settings, const Hardware& hardware,
        std::optional<std::string> label)
      : device_(device), settings_(settings), hardware_(hardware), label_(std::move(label)) {}

  // All but those of a pool's members. `queue` may be null.
  GateReading read(const os::Dir* queue) const;
  // The release wait and the cooldown, which only time ends.
  std::optional<ClosedGate> read_timers(const os::Dir& queue) const;
  // Heat, and a recent fault.
  GateReading read_cards(const Cards& cards) const;

  void note_release(const os::Dir& queue) const;
  // Returns the temperature if that started a cooldown.
  std::optional<Temperature> note_heat(const os::Dir& queue, const Cards& cards) const;
  void forget_old_releases(const os::Dir& queue) const;

 private:
  Thermometer& thermometer_of(const Cards& cards) const;
  std::optional<ClosedGate> heat(const Cards& cards, GateReading& reading) const;
  std::optional<ClosedGate> recent_fault(const Cards& cards, GateReading& reading) const;
  std::optional<ClosedGate> memory(GateReading& reading) const;
  std::optional<ClosedGate> thermal_flag() const;
  std::optional<ClosedGate> release_wait(const os::Dir& queue) const;
  std::optional<ClosedGate> cooldown(const os::Dir& queue) const;

  std::string device_;
  const Settings& settings_;
  const Hardware& hardware_;
  std::optional<std::string> label_;
  mutable std::map<std::string, Thermometer> thermometers_;  // by their cards' names
};

}  // namespace hold
