#include "admin/doctor.hpp"
#include "cli/commands.hpp"
#include "cli/query.hpp"

namespace hold {
namespace {

Syntax doctor_syntax() {
  return {.usage = "hold doctor [DEVICE] [--json]",
          .summary =
              "Looks for what is wrong, as this account sees it, and prints the command that mends "
              "it.\nIt changes nothing, and exits 1 if it finds a problem.",
          .example = "sudo -u runner hold doctor",
          .options = {kJsonOption},
          .operands = 1};
}

Result<Exit> run_doctor_command(const Arguments& arguments) {
  const Words words = arguments.all_words();
  if (words.size() > 1) return Error{"name one device at most (try -h)"};
  return run_doctor(words.empty() ? std::nullopt : std::optional(words[0]), arguments.has("json"));
}

}  // namespace

const Command kDoctor{"doctor", "What is wrong, and how to mend it", doctor_syntax,
                      run_doctor_command};

}  // namespace hold
