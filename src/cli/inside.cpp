#include <algorithm>

#include "cli/commands.hpp"
#include "cli/query.hpp"
#include "turn/nesting.hpp"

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

Result<Exit> run_inside(const Arguments& arguments) {
  const Paths paths = TRY(paths_asked_for(arguments));
  const bool inside = std::ranges::any_of(find_outer_holds(paths), [&](const OuterHold& outer) {
    return outer.proved && outer.device == arguments.operands[0];
  });
  return Exit{inside ? 0 : 1};
}

}  // namespace

const Command kInside{"inside", inside_syntax, run_inside};

}  // namespace hold
