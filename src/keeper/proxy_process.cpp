#include "keeper/proxy_process.hpp"

#include <cstring>
#include <thread>
#include "base/limits.hpp"
#include "claim/announcement.hpp"
#include "os/children.hpp"
#include "os/log.hpp"
#include "os/process.hpp"
#include "os/system.hpp"

namespace hold {

namespace {

Result<std::vector<os::Fd>> open_proxy(const Request& request, const Plan& plan) {
  const Settings& settings = request.settings;
  if (!settings.listen) return {};
  // The proxy of a keeper that was just killed has the port for a moment longer.
  auto listeners = os::listen_on(plan.listen, *settings.listen);
  for (const Instant limit = now() + 300ms; listeners.failed_with(EADDRINUSE) && now() < limit;) {
    std::this_thread::sleep_for(10ms);
    listeners = os::listen_on(plan.listen, *settings.listen);
  }
  const bool has_keeper = !Announcement::find(request.paths).empty();
  if (listeners.failed_with(EADDRINUSE) && has_keeper) return Announcement::refusal(request.paths);
  if (listeners && !has_keeper &&
      os::listen_on(plan.upstream, *settings.upstream).failed_with(EADDRINUSE)) {
    os::say(concat("warning: something listens on ", *settings.upstream,
                   " already; if that is an old server, stop it, or jobs will run beside it"));
  }
  return listeners;
}

}  // namespace

Result<ProxyProcess> ProxyProcess::start(const Request& request, const Plan& plan,
                                         const os::Events& events) {
  std::vector<os::Fd> listeners = TRY(open_proxy(request, plan));
  os::Fd keeper_exit = os::watch_exit(os::own_pid());
  if (!keeper_exit) return os::failure("start", "the front door and the probes");
  os::Pipe orders = TRY(os::Pipe::open());
  os::Pipe reports = TRY(os::Pipe::open());
  const Pid pid = TRY(os::fork_into([&] {
    os::set_process_name("hold-porter");
    orders.writer.close();
    run_proxy({request, plan, events, std::move(listeners), std::move(orders.reader),
               std::move(reports.writer), std::move(keeper_exit)});
  }));

  os::never_block(orders.writer.get());
  return ProxyProcess(pid, std::move(orders.writer), std::move(reports.reader));
}

void ProxyProcess::tell(KeeperState state) {
  const Order order{state, ++number_};
  os::write_all(orders_.get(), {reinterpret_cast<const char*>(&order), sizeof order});
}

bool ProxyProcess::inform(Machine& machine) const {
  const std::string bytes = os::read_available(reports_.get(), limits::kMiB);
  for (std::size_t at = 0; at + sizeof(Report) <= bytes.size(); at += sizeof(Report)) {
    Report report{};
    std::memcpy(&report, &bytes[at], sizeof report);
    if (report.kind == Report::Kind::kDemand || report.kind == Report::Kind::kNoDemand) {
      machine.demand_changed(now(), report.kind == Report::Kind::kDemand);
    } else if (report.number == number_) {
      report.kind == Report::Kind::kReady ? machine.server_is_ready() : machine.server_is_drained();
    }
  }
  return !os::has_hung_up(reports_);
}

void ProxyProcess::stop() {
  orders_.close();
  os::await_end_of(pid_, now() + 1s);
}

}  // namespace hold
