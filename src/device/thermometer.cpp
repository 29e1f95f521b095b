#include "device/thermometer.hpp"

#include <algorithm>

#include "os/dir.hpp"
#include "os/system.hpp"

namespace hold {
namespace {

constexpr std::size_t kLongestReading = 64;

Words drivers_of(std::string_view device) {
  if (device == "npu") return {"amdxdna"};
  if (device == "gpu") return {"amdgpu", "i915", "xe"};
  return {};
}

// The numbers of hwmon directories change between boots, so sensors are found by name.
std::optional<std::string> find_sensor(const Words& own_drivers) {
  const std::string root = os::variable("HOLD_SYSROOT").value_or("") + "/sys/class/hwmon";
  Words monitors = os::list_directory(root);
  std::ranges::sort(monitors);
  std::optional<std::string> die;
  for (const std::string& monitor : monitors) {
    const std::string directory = path_in(root, monitor);
    const std::string name(trim(os::read_file(directory + "/name", kLongestReading).value_or("")));
    const std::string input = directory + "/temp1_input";
    if (is_among(name, own_drivers) && os::info_of(input)) return input;
    if (name == "k10temp" && !die) die = input;
  }
  return die;
}

}  // namespace

Thermometer::Thermometer(std::string_view device, const Settings& settings)
    : file_(settings.temperature_file) {
  const bool needed = settings.start_below || settings.cooldown > 0s;
  if (file_ || !needed) return;
  file_ = find_sensor(settings.profile == Profile::kFleet ? Words{} : drivers_of(device));
}

std::optional<Temperature> Thermometer::read() const {
  if (!file_) return std::nullopt;
  const auto reading = parse_number<int>(trim(os::read_file(*file_, kLongestReading).value_or("")));
  return reading ? std::optional(Temperature{*reading}) : std::nullopt;
}

}  // namespace hold
