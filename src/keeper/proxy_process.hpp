#pragma once

#include <cstdint>
#include "keeper/machine.hpp"
#include "keeper/plan.hpp"
#include "os/events.hpp"
#include "request/request.hpp"

namespace hold {

// A helper process that runs the front door and the probes. It has the sockets, so no guardian or
// server inherits one, and nothing that a client or a probe does can hold up the keeper's loop.
class ProxyProcess {
 public:
  // The keeper tells it each new state, and it reports under that state's number.
  struct Order {
    KeeperState state;
    std::uint32_t number;
  };
  struct Report {
    enum class Kind { kReady, kDrained, kDemand, kNoDemand };
    Kind kind;
    std::uint32_t number;
  };

  static bool knows_readiness(const Settings& settings) {
    return settings.ready_url || settings.ready_cmd || settings.listen;
  }
  static bool knows_work(const Settings& settings) { return settings.busy_cmd || settings.listen; }

  // Call before any lock is opened.
  static Result<ProxyProcess> start(const Request& request, const Plan& plan,
                                    const os::Events& events);

  void tell(KeeperState state);
  int fd() const { return reports_.get(); }
  // Passes on what it has reported. False if it has died.
  bool inform(Machine& machine) const;
  // Gives it a moment to turn away those who wait.
  void stop();

 private:
  ProxyProcess(Pid pid, os::Fd orders, os::Fd reports)
      : pid_(pid), orders_(std::move(orders)), reports_(std::move(reports)) {}

  Pid pid_;
  os::Fd orders_;
  os::Fd reports_;
  std::uint32_t number_ = 0;
};

// The proxy's own side.
struct ProxyContext {
  const Request& request;
  const Plan& plan;
  const os::Events& events;
  std::vector<os::Fd> listeners;
  os::Fd orders;
  os::Fd reports;
  os::Fd keeper_exit;
};
[[noreturn]] void run_proxy(ProxyContext context);

}  // namespace hold
