#include "admin/steer.hpp"
#include "cli/commands.hpp"
#include "cli/query.hpp"
#include "settings/devices.hpp"

namespace hold {
namespace {

Syntax cancel_syntax() {
  return {.usage = "hold cancel ID|LABEL [--reason TEXT]",
          .summary =
              "Ends a ticket or a hold of your own; root ends anyone's. A waiter exits 75, and "
              "a\nholder gets TERM. The first three letters of an id will do.",
          .example = "hold cancel nightly --reason 'the release needs the NPU'",
          .options = {kReasonOption},
          .operands = 1};
}

[[gnu::cold]] Result<Exit> run_cancel(const Arguments& arguments) {
  const Words words = arguments.all_words();
  if (words.size() != 1) return Error{"name one id or label; `hold status` shows them (try -h)"};
  const Config config = TRY(Config::load());
  return done(cancel(TRY(Target::find(words[0], known_devices(config), config, "cancel")),
                     arguments.value("reason").value_or("")));
}

}  // namespace

const Command kCancel{"cancel", "Ends a ticket or a hold", cancel_syntax, run_cancel};

}  // namespace hold
