#include "report/status.hpp"

#include "cli/commands.hpp"
#include "cli/query.hpp"
#include "settings/settings.hpp"

namespace hold {
namespace {

Syntax status_syntax() {
  return {.usage = "hold status [DEVICE] [--json]",
          .summary = "Shows who holds each device and who waits for it. It changes nothing.",
          .example = "hold status npu",
          .options = {kJsonOption},
          .operands = 1};
}

Result<Exit> run_status(const Arguments& arguments) {
  const Config config = TRY(Config::load());
  std::vector<DeviceStatus> devices;
  for (const std::string& device : TRY(devices_asked_for(arguments, config))) {
    const Paths paths = TRY(resolve_paths({device}));
    devices.push_back(
        TRY(DeviceStatus::look(paths, TRY(resolve_settings({paths.device, device}, config)))));
  }
  TRY(os::print(arguments.has("json") ? status_json(devices) : status_text(devices)));
  return Exit{};
}

}  // namespace

const Command kStatus{"status", status_syntax, run_status};

}  // namespace hold
