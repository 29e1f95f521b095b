#include "admin/init.hpp"
#include "cli/commands.hpp"
#include "cli/query.hpp"

namespace hold {
namespace {

Syntax init_syntax() {
  return {
      .usage = "hold init [OPTIONS] [ACCOUNT...]",
      .summary =
          "Finds the GPUs and NPUs and writes them to the config file. As root it also makes "
          "the\ngroup, adds each ACCOUNT to it, and shares the queues. It can be run again.",
      .example = "sudo hold init runner1 runner2 alice",
      .options = {{"group", "--group", "NAME", "The group that shares the queues; fleethold"},
                  {"profile", "--profile", "NAME", "plain or fleet, for a config that names none"},
                  {"dry_run", "-n,--dry-run", "", "Only say what would be done"},
                  kJsonOption},
      .operands = std::numeric_limits<std::size_t>::max()};
}

[[gnu::cold]] Result<Exit> run_init(const Arguments& arguments) {
  auto profile = arguments.value("profile");
  if (profile) profile = lower(*profile);
  return initialise({arguments.all_words(), arguments.value("group"), profile,
                     arguments.has("dry_run"), arguments.has("json")});
}

}  // namespace

const Command kInit{"init", "Finds the devices, and shares the queues", init_syntax, run_init};

}  // namespace hold
