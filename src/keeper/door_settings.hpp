#pragma once

#include "request/request.hpp"

namespace hold {

// What the front door and the probes go by. A reload sends it to their process as text.
struct DoorSettings {
  static DoorSettings of(const Request& request);
  static DoorSettings parse(std::string_view text);
  std::string format() const;

  Settings settings;  // only the keys that they read
  Words environment;
  Words members;  // that the keeper may take
  std::size_t count = 0;
};

}  // namespace hold
