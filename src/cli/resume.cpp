#include "admin/resume.hpp"
#include "cli/commands.hpp"
#include "cli/query.hpp"
#include "cli/request.hpp"

namespace hold {
namespace {

Syntax resume_syntax() {
  return {.usage = "hold resume DEVICE [--force]",
          .summary =
              "Runs the clean-up that blocks DEVICE again, and lifts the block if it succeeds.\n"
              "Exits 125 if the device is still blocked.",
          .example = "hold resume npu",
          .options = {{"force", "--force", "", "Lift the block without the clean-up"},
                      kQuietOption,
                      kVerboseOption},
          .operands = 1};
}

Result<Exit> run_resume(const Arguments& arguments) {
  TRY(paths_asked_for(arguments));
  Arguments as_a_hold = arguments;
  as_a_hold.command = {"resume"};
  const Requests requests =
      TRY(make_requests(Program::kHold, arguments.operands, as_a_hold, TRY(Config::load())));
  return resume_device(requests[0], arguments.has("force"));
}

}  // namespace

const Command kResume{"resume", resume_syntax, run_resume};

}  // namespace hold
