#include "admin/steer.hpp"
#include "base/escape.hpp"
#include "cli/commands.hpp"
#include "cli/request.hpp"
#include "os/log.hpp"
#include "os/system.hpp"
#include "settings/devices.hpp"
#include "turn/lease.hpp"

namespace hold {
namespace {

Syntax release_syntax() {
  return {.usage = "hold release [ID|LABEL]",
          .summary =
              "Ends a lease of your own; by default the last one that this shell acquired. A lease "
              "that\nhas ended already is no error.",
          .example = "hold release",
          .options = {kQuietOption},
          .operands = 1};
}

[[gnu::cold]] Result<Exit> run_release(const Arguments& arguments) {
  Words words = arguments.all_words();
  if (words.size() > 1) return Error{"name one id or label at most (try -h)"};
  // Only the last: a release that is repeated must not end the lease around it.
  if (const auto own = os::variable(kLeaseVariable); own && words.empty())
    words = {own->substr(own->rfind(':') + 1)};
  const Config config = TRY(Config::load());
  if (!words.empty()) {
    const auto target = Target::find(words[0], known_devices(config), config, "release");
    if (target) return release(*target);
    if (!target.failed_with(ENOENT)) return target.error();
  }
  if (!arguments.has("quiet"))
    os::say(concat("there is no lease ",
                   words.empty() ? "in this shell" : quoted_label(words.back()), " to release"));
  return Exit{};
}

}  // namespace

const Command kRelease{"release", "Ends a lease", release_syntax, run_release};

}  // namespace hold
