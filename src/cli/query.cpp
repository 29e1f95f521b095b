#include "cli/query.hpp"

#include "base/escape.hpp"
#include "base/limits.hpp"
#include "settings/devices.hpp"

namespace hold {

Result<Words> devices_asked_for(const Arguments& arguments, const Config& config) {
  if (!arguments.command.empty()) {
    return Error{concat("unexpected '", shorten(arguments.command[0], 80),
                        "'; name one device at most (try -h)")};
  }
  if (arguments.operands.empty()) {
    Words devices = known_devices(config);
    if (devices.size() <= limits::kDevices + 2) return devices;  // beside gpu and npu
    return Error{concat("there are ", devices.size(), " devices, and the limit is ",
                        limits::kDevices, "; name one, or remove queues from ", fleet_directory())};
  }
  TRY(require_known_device(arguments.operands[0], config));
  return arguments.operands;
}

Result<Paths> paths_asked_for(const Arguments& arguments, const Config& config) {
  const Words devices = TRY(devices_asked_for(arguments, config));
  if (arguments.operands.empty())
    return Error{"no device given; name one of " + join(devices, ", ")};
  return resolve_paths({devices[0]});
}

Result<Exit> done(const Result<>& result) {
  if (!result) return result.error();
  return Exit{};
}

Result<std::optional<WallTime>> since_asked_for(const Arguments& arguments) {
  const auto text = arguments.value("since");
  if (!text) return {std::nullopt};
  const std::string zone = timestamp(wall_now()).substr(19);
  for (const std::string& rest : {std::string(), zone, ":00" + zone, "T00:00:00" + zone}) {
    if (const auto date = parse_timestamp(*text + rest)) return {date};
  }
  const auto length = parse_duration(*text);
  if (!length)
    return Error{concat("--since: ", length.error().message, "; or a date like 2026-12-01")};
  return {*length == kForever ? std::nullopt : std::optional(wall_now() - *length)};
}

Result<Exit> put_out(const Arguments& arguments, std::string_view text) {
  const std::string path = arguments.value("out").value_or("-");
  return done(path == "-" ? os::print(text) : os::replace_file(os::absolute(path), text));
}

}  // namespace hold
