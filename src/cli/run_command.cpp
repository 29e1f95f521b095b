#include "cli/commands.hpp"
#include "os/events.hpp"
#include "os/log.hpp"

namespace hold {
namespace {

Result<Exit> parse_and_run(const Command& command, std::span<const std::string> words) {
  const Syntax syntax = command.syntax();
  const Arguments arguments = TRY(parse_arguments(syntax, words));
  if (!arguments.has("help")) return command.run(arguments);
  TRY(os::print(help_text(syntax)));
  return Exit{};
}

}  // namespace

int run_command(const Command& command, std::span<const std::string> words) {
  os::reserve_standard_streams();
  const Result<Exit> exit = parse_and_run(command, words);
  if (exit && exit->signal != 0) os::die_by(exit->signal);
  if (!exit) os::say(exit.error().message);
  os::flush_stderr();
  if (!exit) return kExitRefused;
  os::exit_now(exit->code);
}

}  // namespace hold
