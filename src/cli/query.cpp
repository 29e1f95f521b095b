#include "cli/query.hpp"

#include "base/escape.hpp"
#include "settings/devices.hpp"

namespace hold {

Result<Words> devices_asked_for(const Arguments& arguments, const Config& config) {
  if (!arguments.command.empty()) {
    return Error{concat("unexpected '", shorten(arguments.command[0], 80),
                        "'; name one device at most (try -h)")};
  }
  if (arguments.operands.empty()) return known_devices(config);
  TRY(require_known_device(arguments.operands[0], config));
  return arguments.operands;
}

Result<Paths> paths_asked_for(const Arguments& arguments) {
  const Words devices = TRY(devices_asked_for(arguments, TRY(Config::load())));
  if (arguments.operands.empty())
    return Error{"no device given; name one of " + join(devices, ", ")};
  return resolve_paths({devices[0]});
}

}  // namespace hold
