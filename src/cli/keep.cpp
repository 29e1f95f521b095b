#include "cli/commands.hpp"
#include "cli/request.hpp"
#include "keeper/keeper.hpp"
#include "settings/devices.hpp"

namespace hold {
namespace {

Syntax syntax() {
  return {
      .usage = "hold-keeper DEVICE [OPTIONS] [--] SERVER [ARG...]",
      .summary =
          "Runs SERVER while nobody waits for DEVICE, stops its whole tree when a ticket appears,\n"
          "and starts it again when the queue is empty. TERM, INT or HUP ends both.\n"
          "D is a duration: 90s, 1.5m, 250ms.",
      .example = "hold-keeper npu --linger 30s -- llama-server -m model.gguf",
      .options = {option_for("linger"), option_for("grace"), kLabelOption, kQuietOption,
                  kVerboseOption},
      .operands = 1};
}

Result<Exit> run(const Arguments& arguments) {
  if (arguments.operands.empty())
    return Error{"no device given; write hold-keeper DEVICE -- SERVER (try -h)"};
  const Config config = TRY(Config::load());
  TRY(require_known_device(arguments.operands[0], config));
  Request request = TRY(make_request(Program::kKeeper, arguments.operands[0], arguments, config));
  request.label = request.label.value_or("hold-keeper");
  request.settings.time = kForever;
  request.settings.wait = kForever;
  TRY(keep_device(request));
  return Exit{};
}

}  // namespace

const Command kKeep{"hold-keeper", syntax, run};

}  // namespace hold
