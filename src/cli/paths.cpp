#include "cli/commands.hpp"
#include "cli/query.hpp"
#include "os/log.hpp"
#include "report/setup.hpp"

namespace hold {
namespace {

Syntax paths_syntax() {
  return {
      .usage = "hold paths DEVICE [--json]",
      .summary = "Shows the queue, token and log that a hold on DEVICE would use, and why those.",
      .example = "hold paths npu --json | jq -r .queue",
      .options = {kJsonOption},
      .operands = 1};
}

[[gnu::cold]] Result<Exit> run_paths(const Arguments& arguments) {
  const Paths paths = TRY(paths_asked_for(arguments, TRY(Config::load())));
  if (paths.warning) os::say(*paths.warning);
  TRY(os::print(arguments.has("json") ? paths_json(paths) : paths_text(paths)));
  return Exit{};
}

}  // namespace

const Command kPaths{"paths", "Where the queue, token and log are, and why", paths_syntax,
                     run_paths};

}  // namespace hold
