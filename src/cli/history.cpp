#include "base/escape.hpp"
#include "cli/commands.hpp"
#include "cli/query.hpp"
#include "report/past.hpp"

namespace hold {
namespace {

Syntax history_syntax() {
  return {
      .usage = "hold history [DEVICE] [OPTIONS]",
      .summary = "Lists past holds, oldest first. With --json it prints their records, one a line.",
      .example = "hold history npu --since 7d --summary",
      .options = {kSinceOption,
                  {"user", "--user", "NAME", "Only this account's"},
                  {"label", "-l,--label", "TEXT",
                   "Only with this label; * and ? match as in a shell"},
                  {"outcome", "--outcome", "WORD",
                   "Only those that ended so: ok, failed, timeout, ..."},
                  {"last", "-n,--last", "N", "Only the newest N"},
                  {"summary", "--summary", "", "Totals by account"},
                  kJsonOption},
      .operands = 1};
}

[[gnu::cold]] Result<Exit> run_history(const Arguments& arguments) {
  const Words devices = TRY(devices_asked_for(arguments, TRY(Config::load())));
  auto outcome = arguments.value("outcome");
  if (outcome) outcome = lower(*outcome);
  const HistoryFilter filter{TRY(since_asked_for(arguments)).value_or(WallTime{}),
                             arguments.value("user"), arguments.value("label"), outcome};
  if (const Words outcomes(kOutcomeNames.begin(), kOutcomeNames.end());
      filter.outcome && !is_among(*filter.outcome, outcomes))
    return Error{concat("--outcome: ", quoted_label(*filter.outcome), " is not one of ",
                        join(outcomes, ", "))};
  const auto last = parse_number<std::size_t>(arguments.value("last").value_or(""));
  if (arguments.has("last") && (!last || arguments.has("summary")))
    return Error{"--last takes a whole number, and does not go with --summary"};
  return done(
      print_history(devices, filter, {arguments.has("json"), arguments.has("summary"), last}));
}

}  // namespace

const Command kHistory{"history", "Past holds, and totals by account", history_syntax, run_history};

}  // namespace hold
