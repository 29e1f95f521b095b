#include "job/program_check.hpp"

#include "base/escape.hpp"
#include "os/helper.hpp"
#include "os/spawn.hpp"
#include "os/system.hpp"
#include "settings/devices.hpp"

namespace hold {
namespace {

Result<std::string> find_on_any_mount(const std::string& name, const Words& environment) {
  const auto search = [&] {
    const auto program = os::find_program(name, environment);
    if (program.failed_with(ENOENT)) os::Helper::say(percent_encode(program.error().message));
  };
  const Words complaint = os::Helper::ask(search, 1s).value_or(Words{});
  if (complaint.empty()) return name;
  return Error{percent_decode(complaint[0]), ENOENT};
}

}  // namespace

std::string MissingProgram::warning() const {
  return concat("warning: ", quoted_label(name),
                " does not exist yet; the job fails unless it does when its turn comes");
}

std::optional<MissingProgram> find_missing_program(const std::string& name,
                                                   const Words& assignments, SearchIn where) {
  Words environment;
  if (const auto path = os::variable("PATH")) environment = {"PATH=" + *path};
  for (const std::string& assignment : assignments) {
    if (assignment.starts_with("PATH=")) environment = {assignment};
  }
  auto program = os::find_local_program(name, environment);
  if (program.failed_with(EREMOTE) && where == SearchIn::kAllMounts)
    program = find_on_any_mount(name, environment);
  if (!program.failed_with(ENOENT)) return std::nullopt;
  const std::string hint =
      is_a_command_word(name) ? concat("; did you mean `hold ", name, " DEVICE`?") : "";
  return MissingProgram{name, program.error().message + hint, contains(name, "/")};
}

}  // namespace hold
