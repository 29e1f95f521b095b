#include "admin/pause.hpp"
#include "base/escape.hpp"
#include "cli/commands.hpp"
#include "cli/query.hpp"
#include "settings/settings.hpp"

namespace hold {
namespace {

Syntax pause_syntax() {
  return {.usage = "hold pause DEVICE [--reason TEXT]",
          .summary =
              "Lets the holder finish, stops the keeper's server, and starts nobody until `hold "
              "resume`.\nIt outlasts a reboot.",
          .example = "hold pause gpu --reason 'new driver'",
          .options = {kReasonOption},
          .operands = 1};
}

[[gnu::cold]] Result<Exit> run_pause(const Arguments& arguments) {
  const Config config = TRY(Config::load());
  const Paths paths = TRY(paths_asked_for(arguments, config));
  const Settings settings = TRY(resolve_settings({paths.device, paths.device}, config));
  return done(pause_device(paths, settings, shorten(arguments.value("reason").value_or(""), 400)));
}

}  // namespace

const Command kPause{"pause", "Lets the holder finish, and starts nobody", pause_syntax, run_pause};

}  // namespace hold
