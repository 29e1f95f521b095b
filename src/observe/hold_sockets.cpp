#include "observe/hold_sockets.hpp"

#include "os/process.hpp"
#include "request/environment.hpp"

namespace hold {
namespace {

void add_sockets_of(Pid pid, std::set<std::string>& sockets) {
  for (const auto& [number, name] : os::open_files_of(pid).value_or(os::OpenFiles{})) {
    if (name.starts_with("socket:")) sockets.insert(name);
  }
}

}  // namespace

std::set<std::string> sockets_below(Pid root) {
  std::set<std::string> sockets;
  const auto top = os::Process::find(root);
  if (!top) return sockets;
  for (const os::Process& process : top->with_descendants({})) add_sockets_of(process.pid, sockets);
  return sockets;
}

std::set<std::string> sockets_under_lease(const std::string& id) {
  std::set<std::string> sockets;
  const Words markers{env_marker_of(id)};
  for (const Pid pid : os::Process::all_pids().value_or({})) {
    if (os::has_any_in_environment(pid, markers)) add_sockets_of(pid, sockets);
  }
  return sockets;
}

}  // namespace hold
