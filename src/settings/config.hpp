#pragma once

#include <optional>
#include <string>
#include <vector>

#include "settings/table.hpp"

namespace hold {

// The config file, with every key and value in it checked against the table.
struct Config {
  enum class Section { kTop, kDevice, kKeeper };

  struct Entry {
    const Setting* setting;
    Section section;
    std::string device;  // empty at the top
    Words values;
    unsigned line;
  };

  // $HOLD_CONFIG, else /etc/hold.toml, else ~/.config/hold/hold.toml, else an empty one.
  static Result<Config> load();

  const Entry* find(const Setting& setting, Section section, std::string_view device) const;

  std::optional<std::string> path;
  Words devices;
  std::vector<Entry> entries;
};

}  // namespace hold
