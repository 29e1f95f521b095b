#include "cli/commands.hpp"
#include "cli/query.hpp"
#include "cli/request.hpp"
#include "os/fd.hpp"
#include "report/setup.hpp"

namespace hold {
namespace {

Syntax config_syntax() {
  return {
      .usage = "hold config [DEVICE] [OPTIONS]",
      .summary =
          "Shows each setting and where its value comes from. A flag beats a variable, a variable\n"
          "the config file, and the config file the profile.",
      .example = "hold config npu",
      .options = {kJsonOption, option_for("time"), option_for("wait"), option_for("grace")},
      .operands = 1};
}

[[gnu::cold]] Result<Exit> run_config(const Arguments& arguments) {
  const Config config = TRY(Config::load());
  std::vector<DeviceSettings> devices;
  for (const std::string& device : TRY(devices_asked_for(arguments, config))) {
    SettingsQuery query{.device = device, .asked_as = device, .flags = arguments.options};
    Origins origins;
    Settings settings = TRY(resolve_settings(query, config, &origins));
    DeviceSettings& shown =
        devices.emplace_back(DeviceSettings{device, std::move(settings), origins});
    query.keeper = device;
    const Duration grace = TRY(resolve_settings(query, config, &origins)).grace;
    if (origins["grace"] != shown.origins["grace"]) shown.keeper_grace = {grace, origins["grace"]};
  }
  TRY(os::print(arguments.has("json") ? config_json(config, devices)
                                      : config_text(config, devices)));
  return Exit{};
}

}  // namespace

const Command kConfig{"config", "Each setting and its origin", config_syntax, run_config};

}  // namespace hold
