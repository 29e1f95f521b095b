#include "admin/release.hpp"
#include <algorithm>
#include "admin/tickets.hpp"
#include "base/escape.hpp"
#include "cli/commands.hpp"
#include "cli/request.hpp"
#include "os/log.hpp"
#include "os/system.hpp"
#include "request/environment.hpp"
#include "settings/devices.hpp"

namespace hold {
namespace {

Syntax release_syntax() {
  return {.usage = "hold release [ID|LABEL|DEVICE] [--all]",
          .summary =
              "Ends a lease of your own; by default the last one that this shell acquired. A lease "
              "that\nhas ended already is no error.",
          .example = "hold release",
          .options = {{"all", "--all", "", "Every lease that this shell has"}, kQuietOption},
          .operands = 1};
}

// By default only the last: a release that is repeated must not end the lease around it.
Words leases_meant(const Arguments& arguments, const Config& config) {
  const std::string list = os::variable(kLeaseVariable).value_or("");
  const auto ids = split(list, ':');
  Words own(ids.rbegin(), ids.rend());
  Words words = arguments.all_words();
  if (words.empty()) {
    if (!arguments.has("all") && !own.empty()) own.resize(1);
    return own;
  }
  if (!is_among(words[0], known_devices(config))) return words;
  std::erase_if(own,
                [&](const std::string& id) { return !Target::find(id, words, config, "release"); });
  return own.empty() ? words : own;
}

[[gnu::cold]] Result<Exit> run_release(const Arguments& arguments) {
  const Words words = arguments.all_words();
  if (words.size() > (arguments.has("all") ? 0 : 1))
    return Error{"name one lease, or give --all (try -h)"};
  const Config config = TRY(Config::load());
  std::optional<int> code;
  for (const std::string& word : leases_meant(arguments, config)) {
    const Result<Exit> exit = release_lease(word, config);
    if (!exit && !exit.failed_with(ENOENT)) return exit.error();
    if (exit) code = std::max(code.value_or(0), exit->code);
  }
  if (!code && !arguments.has("quiet"))
    os::say(concat("there is no lease ", words.empty() ? "in this shell" : quoted_label(words[0]),
                   " to release",
                   words.empty() && contains(os::variable(kLeaseVariable).value_or(""), ":")
                       ? ", but --all tries the earlier ones"
                       : ""));
  return Exit{code.value_or(0)};
}

}  // namespace

const Command kRelease{"release", "Ends a lease", release_syntax, run_release};

}  // namespace hold
