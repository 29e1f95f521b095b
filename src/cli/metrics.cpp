#include "report/metrics.hpp"
#include "cli/commands.hpp"
#include "cli/query.hpp"

namespace hold {
namespace {

Syntax metrics_syntax() {
  return {.usage = "hold metrics [DEVICE] [--window D] [--out FILE]",
          .summary = "Prints the queues and their recent holds in Prometheus's text format.",
          .example = "hold metrics --out /var/lib/prometheus/node-exporter/hold.prom",
          .options = {{"window", "--window", "D", "What counts as recent; 1d"},
                      {"out", "-o,--out", "FILE", "Replace this file in one step"}},
          .operands = 1};
}

[[gnu::cold]] Result<Exit> run_metrics(const Arguments& arguments) {
  const Config config = TRY(Config::load());
  const Words devices = TRY(devices_asked_for(arguments, config));
  const Duration window =
      std::min<Duration>(TRY(parse_duration(arguments.value("window").value_or("1d"))), 3650 * 24h);
  return put_out(arguments, TRY(metrics_text(devices, config, window)));
}

}  // namespace

const Command kMetrics{"metrics", "Figures for Prometheus", metrics_syntax, run_metrics};

}  // namespace hold
