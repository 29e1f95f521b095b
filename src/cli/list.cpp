#include "base/escape.hpp"
#include "cli/commands.hpp"
#include "cli/query.hpp"
#include "queue/entry.hpp"
#include "queue/queue.hpp"
#include "settings/devices.hpp"

namespace hold {
namespace {

Syntax list_syntax() {
  return {.usage = "hold --list commands|devices|ids",
          .summary = "Prints those words, for completion.",
          .example = "hold --list devices",
          .options = {},
          .operands = 1};
}

// A shell expands what it completes, so an id from another's file must be only a word.
Result<Words> ids_of(const Words& devices) {
  Words ids;
  for (const std::string& device : devices) {
    const auto dir = os::Dir::open(TRY(resolve_paths({device})).queue);
    for (const std::string& name : dir ? TRY(Queue::names_in(*dir)) : Words{}) {
      const Entry entry = Entry::inspect(*dir, name, false, Entry::Depth::kGlance);
      if (entry.locked) ids.push_back(safe_name(entry.text.id));
    }
  }
  return ids;
}

[[gnu::cold]] Result<Exit> run_list(const Arguments& arguments) {
  const std::string what = join(arguments.all_words(), " ");
  Words words;
  if (what == "commands") {
    for (const Command* command : subcommands()) words.emplace_back(command->name);
  } else if (what == "devices" || what == "ids") {
    words = known_devices(TRY(Config::load()));
    if (what == "ids") words = TRY(ids_of(words));
  } else {
    return Error{"--list takes commands, devices or ids"};
  }
  return done(os::print(words.empty() ? "" : join(words, "\n") + "\n"));
}

}  // namespace

const Command kList{"--list", "", list_syntax, run_list};

}  // namespace hold
