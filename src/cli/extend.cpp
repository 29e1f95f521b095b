#include "admin/steer.hpp"
#include "cli/commands.hpp"
#include "cli/query.hpp"
#include "settings/devices.hpp"

namespace hold {
namespace {

Syntax extend_syntax() {
  return {.usage = "hold extend ID|LABEL D [--reason TEXT]",
          .summary =
              "Adds D to the time limit of a hold or ticket of your own, within its class's "
              "cap.\nRoot extends anyone's. Inside a hold, its id is $HOLD_ID.",
          .example = "hold extend nightly 15m",
          .options = {kReasonOption},
          .operands = 2};
}

[[gnu::cold]] Result<Exit> run_extend(const Arguments& arguments) {
  const Words words = arguments.all_words();
  if (words.size() != 2)
    return Error{"name an id or label, and how much more time: hold extend ID 15m (try -h)"};
  const Duration more = TRY(parse_duration(words[1]));
  if (more == 0s) return Error{"0 is no more time; write it like 15m, or none to lift the limit"};
  const Config config = TRY(Config::load());
  return done(extend(TRY(Target::find(words[0], known_devices(config), config, "extend")), more,
                     arguments.value("reason").value_or("")));
}

}  // namespace

const Command kExtend{"extend", "Gives a hold more time", extend_syntax, run_extend};

}  // namespace hold
