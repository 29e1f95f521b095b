#include "report/status.hpp"

#include "cli/commands.hpp"
#include "cli/query.hpp"
#include "report/watch.hpp"
#include "settings/settings.hpp"

namespace hold {
namespace {

Syntax status_syntax() {
  return {
      .usage = "hold status [DEVICE] [--watch] [--json]",
      .summary =
          "Shows who holds each device, who waits, why, and until about when. It changes nothing.",
      .example = "hold status npu --watch",
      .options = {{"watch", "--watch", "", "Keep showing it"}, kJsonOption},
      .operands = 1};
}

[[gnu::cold]] Result<Exit> run_status(const Arguments& arguments) {
  const Config config = TRY(Config::load());
  const Words devices = TRY(devices_asked_for(arguments, config));
  if (arguments.has("watch")) return done(watch_status(devices, config, arguments.has("json")));
  const Statuses statuses = TRY(look_at(devices, config));
  TRY(os::print(arguments.has("json") ? status_json(statuses)
                                      : status_text(statuses, Layout::for_stdout())));
  return Exit{statuses.size() == devices.size() ? 0 : kExitRefused};
}

}  // namespace

const Command kStatus{"status", "Who holds, who waits, and why; also plain `hold`", status_syntax,
                      run_status};

}  // namespace hold
