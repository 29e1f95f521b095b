#pragma once

#include <string>
#include <vector>

#include "settings/paths.hpp"
#include "settings/settings.hpp"

// What `hold paths` and `hold config` print.
namespace hold {

std::string paths_text(const Paths& paths);
std::string paths_json(const Paths& paths);

struct DeviceSettings {
  std::string device;
  Settings settings;
  Origins origins;
  // Where [keeper.NAME] gives the keeper a grace of its own.
  std::optional<std::pair<Duration, std::string>> keeper_grace{};
};

std::string config_text(const Config& config, const std::vector<DeviceSettings>& devices);
std::string config_json(const Config& config, const std::vector<DeviceSettings>& devices);

}  // namespace hold
