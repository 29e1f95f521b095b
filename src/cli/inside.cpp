#include <algorithm>

#include "cli/commands.hpp"
#include "cli/query.hpp"
#include "observe/outer_holds.hpp"
#include "settings/devices.hpp"

namespace hold {
namespace {

Syntax inside_syntax() {
  return {
      .usage = "hold inside DEVICE",
      .summary = "Exits 0 if this process runs inside a live hold on DEVICE, and 1 if it does not.",
      .example = "hold inside npu || exec hold npu -- \"$0\" \"$@\"",
      .options = {},
      .operands = 1};
}

[[gnu::cold]] Result<Exit> run_inside(const Arguments& arguments) {
  const Config config = TRY(Config::load());
  if (arguments.operands.empty() || !arguments.command.empty())
    TRY(paths_asked_for(arguments, config));
  for (const std::string& device : TRY(known_devices_in(arguments.operands[0], config))) {
    const auto is_it = [&](const OuterHold& outer) {
      return outer.proved && outer.device == device;
    };
    if (std::ranges::none_of(find_outer_holds(TRY(resolve_paths({device}))), is_it)) return Exit{1};
  }
  return Exit{};
}

}  // namespace

const Command kInside{"inside", "Exits 0 only inside a live hold on a device", inside_syntax,
                      run_inside};

}  // namespace hold
