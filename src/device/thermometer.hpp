#pragma once

#include <optional>
#include <string>

#include "settings/table.hpp"

namespace hold {

// The device's own sensor, else the CPU die's (k10temp). The fleet's limits were chosen for the
// die, so that profile always reads the die.
class Thermometer {
 public:
  Thermometer(std::string_view device, const Settings& settings);

  // Unknown on a box without a sensor, and when the sensor is garbled.
  std::optional<Temperature> read() const;
  const std::optional<std::string>& file() const { return file_; }

 private:
  std::optional<std::string> file_;
};

}  // namespace hold
