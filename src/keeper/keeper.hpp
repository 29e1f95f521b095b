#pragma once

#include <functional>

#include "keeper/plan.hpp"
#include "os/service_manager.hpp"
#include "request/exit_code.hpp"
#include "request/request.hpp"

namespace hold {

// Reads the config, at the start and at each reload.
using RequestSource = std::function<Result<Requests>()>;

// What a keeper begins with, once its config has been checked.
struct KeeperStart {
  const RequestSource& source;
  os::ServiceManager manager;
  Requests requests;
  Plan plan;
  std::vector<os::Fd> listeners;  // of the front door
  std::string log{};              // the file that its output goes to, if it has detached
  std::function<void()> on_announced = [] {};
};

// Runs the request's command whenever no ticket wants the device, and in its turns, until TERM,
// INT, HUP or QUIT.
Result<Exit> run_keeper(KeeperStart start);

}  // namespace hold
