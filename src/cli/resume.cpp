#include "admin/resume.hpp"
#include "base/escape.hpp"
#include "cli/commands.hpp"
#include "cli/query.hpp"
#include "cli/request.hpp"
#include "settings/settings.hpp"

namespace hold {
namespace {

Syntax resume_syntax() {
  return {.usage = "hold resume DEVICE [--force] [--reason TEXT]",
          .summary =
              "Lifts a pause. If a clean-up blocks DEVICE, runs it again and lifts the block if it "
              "succeeds.\n"
              "Exits 125 if the device is still blocked.",
          .example = "hold resume npu",
          .options = {{"force", "--force", "", "Lift the block without the clean-up"},
                      kReasonOption,
                      kQuietOption,
                      kVerboseOption},
          .operands = 1};
}

[[gnu::cold]] Result<Exit> run_resume(const Arguments& arguments) {
  const Config config = TRY(Config::load());
  Request request;
  request.paths = TRY(paths_asked_for(arguments, config));
  request.where.device = arguments.operands[0];
  request.settings = TRY(resolve_settings({request.paths.device, request.where.device}, config));
  // A card that is gone must not keep a pause from being lifted.
  request.hardware = Hardware::of(request.paths.device, request.settings.for_the_whole_device(), 3s)
                         .value_or({.kind = {}, .missing = request.settings.members});
  request.verbosity = verbosity_asked_for(arguments);
  request.command = {"resume"};
  return resume_device(request, arguments.has("force"),
                       shorten(arguments.value("reason").value_or(""), 400));
}

}  // namespace

const Command kResume{"resume", "Lifts a pause, or tries a failed clean-up again", resume_syntax,
                      run_resume};

}  // namespace hold
