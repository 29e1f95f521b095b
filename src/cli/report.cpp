#include "cli/commands.hpp"
#include "cli/query.hpp"
#include "report/page.hpp"

namespace hold {
namespace {

Syntax report_syntax() {
  return {.usage = "hold report [DEVICE] [--since D] [--out FILE.html]",
          .summary = "Writes one HTML page with a timeline, utilisation and waits for each device.",
          .example = "hold report --since 7d --out week.html",
          .options = {kSinceOption, {"out", "-o,--out", "FILE", "Where; by default stdout"}},
          .operands = 1};
}

[[gnu::cold]] Result<Exit> run_report(const Arguments& arguments) {
  const Config config = TRY(Config::load());
  const Words devices = TRY(devices_asked_for(arguments, config));
  return put_out(arguments, TRY(report_page(devices, config, TRY(since_asked_for(arguments)))));
}

}  // namespace

const Command kReport{"report", "A page with a timeline for each device", report_syntax,
                      run_report};

}  // namespace hold
