#include "keeper/door_settings.hpp"

#include "format/fields.hpp"
#include "request/environment.hpp"

namespace hold {
namespace {

constexpr std::array<std::pair<std::string_view, std::optional<std::string> Settings::*>, 8> kTexts{
    {{"listen", &Settings::listen},
     {"upstream", &Settings::upstream},
     {"start", &Settings::start},
     {"ready_url", &Settings::ready_url},
     {"ready_cmd", &Settings::ready_cmd},
     {"busy_cmd", &Settings::busy_cmd},
     {"health_path", &Settings::health_path},
     {"host_header", &Settings::host_header}}};

}  // namespace

DoorSettings DoorSettings::of(const Request& request) {
  return {request.settings, environment_without_queue(request),
          Hardware::ids_of(request.hardware.members), request.count()};
}

DoorSettings DoorSettings::parse(std::string_view text) {
  const Fields fields(text);
  DoorSettings door{{},
                    fields.all("environment"),
                    fields.all("member"),
                    fields.number<std::size_t>("count").value_or(0)};
  Settings& settings = door.settings;
  for (const auto& [key, member] : kTexts) settings.*member = fields.text(key);
  settings.passive_paths = fields.all("passive_path");
  settings.door_wait = fields.duration("door_wait").value_or(kForever);
  settings.door_queue = fields.number<std::size_t>("door_queue").value_or(0);
  settings.idle = fields.duration("idle").value_or(kForever);
  settings.max_away = kForever;
  return door;
}

std::string DoorSettings::format() const {
  std::string text = concat(
      fields("environment", environment), fields("member", members), field("count", count),
      fields("passive_path", settings.passive_paths), limit_field("door_wait", settings.door_wait),
      field("door_queue", settings.door_queue), limit_field("idle", settings.idle));
  for (const auto& [key, member] : kTexts) {
    if (settings.*member) text += field(key, *(settings.*member));
  }
  return text;
}

}  // namespace hold
