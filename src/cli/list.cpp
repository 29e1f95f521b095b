#include "base/escape.hpp"
#include "cli/commands.hpp"
#include "cli/query.hpp"
#include "queue/entry.hpp"
#include "queue/queue.hpp"
#include "settings/devices.hpp"

namespace hold {
namespace {

Syntax list_syntax() {
  return {.usage = "hold --list commands|devices|device-lists|ids [TYPED]",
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

// What "gpu," can become. The shell expands this too, so it is made of known names alone.
Words lists_continuing(std::string_view typed, const Words& devices) {
  Words named;
  for (const std::string_view name : split(typed.substr(0, typed.rfind(',') + 1), ',')) {
    if (is_among(name, devices)) named.emplace_back(name);
  }
  Words lists;
  for (const std::string& device : devices) {
    if (!is_among(device, named))
      lists.push_back(concat(join(named, ","), named.empty() ? "" : ",", device));
  }
  return lists;
}

[[gnu::cold]] Result<Exit> run_list(const Arguments& arguments) {
  Words asked = arguments.all_words();
  asked.resize(2);
  const std::string& what = asked[0];
  Words words;
  if (what == "commands") {
    for (const Command* command : subcommands()) words.emplace_back(command->name);
  } else if (what == "devices" || what == "device-lists" || what == "ids") {
    words = known_devices(TRY(Config::load()));
    if (what == "device-lists") words = lists_continuing(asked[1], words);
    if (what == "ids") words = TRY(ids_of(words));
  } else {
    return Error{"--list takes commands, devices, device-lists or ids"};
  }
  return done(os::print(words.empty() ? "" : join(words, "\n") + "\n"));
}

}  // namespace

const Command kList{"--list", "", list_syntax, run_list};

}  // namespace hold
