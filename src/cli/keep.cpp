#include "cli/commands.hpp"
#include "cli/request.hpp"
#include "keeper/keeper.hpp"
#include "settings/devices.hpp"

namespace hold {
namespace {

Syntax keep_syntax() {
  return {
      .usage =
          "hold-keeper DEVICES [OPTIONS] [--] SERVER [ARG...]\n"
          "       hold-keeper DEVICES [OPTIONS] --start CMD --stop CMD",
      .summary =
          "Runs SERVER while nobody waits for DEVICE, stops its whole tree when a ticket appears,\n"
          "and starts it again when the queue is empty. TERM, INT or HUP ends both.\n"
          "With --listen, HTTP requests wait at a front door while the device is lent.\n"
          "Options are also keys of [keeper.DEVICE] in the config. D is a duration: 90s, 1.5m, "
          "250ms.",
      .example = "hold-keeper npu --linger 30s -- llama-server -m model.gguf",
      .options = {option_for("linger"), option_for("grace"), option_for("ready_url"),
                  option_for("ready_cmd"), option_for("busy_cmd"), option_for("drain"),
                  option_for("listen"), option_for("upstream"), option_for("door_wait"),
                  option_for("door_queue"), option_for("idle"), option_for("start"),
                  option_for("stop"), option_for("count"), option_for("member"), kLabelOption,
                  kQuietOption, kVerboseOption},
      .operands = 1};
}

Result<Exit> run_keep(const Arguments& arguments) {
  if (arguments.operands.empty())
    return Error{"no device given; write hold-keeper DEVICE -- SERVER (try -h)"};
  const Config config = TRY(Config::load());
  const Words devices = TRY(known_devices_in(arguments.operands[0], config));
  Requests requests = TRY(make_requests(Program::kKeeper, devices, arguments, config));
  for (Request& request : requests) {
    request.label = request.label.value_or("hold-keeper");
    request.settings.time = kForever;
    request.settings.wait = kForever;
  }
  return keep_devices(requests);
}

}  // namespace

const Command kKeep{"hold-keeper", "Runs a server while nobody waits for its device", keep_syntax,
                    run_keep};

}  // namespace hold
