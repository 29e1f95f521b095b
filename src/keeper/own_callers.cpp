#include "keeper/own_callers.hpp"

#include "claim/held_record.hpp"
#include "os/net.hpp"
#include "os/system.hpp"
#include "request/environment.hpp"

namespace hold {
namespace {

// A lease's commands descend from no process of ours.
std::vector<Pid> processes_of(const Holder& holder, const Paths& paths) {
  for (const HeldRecord& record : HeldRecord::all_in(paths.lock_directories())) {
    if (record.text.who.id != holder.id) continue;
    if (record.text.pid_namespace != os::pid_namespace()) return {};
    if (!record.text.lease) break;
    std::vector<Pid> all = os::Process::all_pids().value_or({});
    const Words markers{env_marker_of(*holder.id)};
    std::erase_if(all, [&](Pid pid) { return !os::has_any_in_environment(pid, markers); });
    return all;
  }
  std::vector<Pid> pids;
  const auto root = holder.pid ? os::Process::find(*holder.pid) : std::nullopt;
  for (const os::Process& process : root ? root->with_descendants({}) : std::vector<os::Process>{})
    pids.push_back(process.pid);
  return pids;
}

}  // namespace

bool OwnCallers::keeps_server_away(const Holder& holder, const Request& request) const {
  if (holder.is_keeper) return false;
  if (holder.share.is_whole() || &request != &requests_.front()) return holder.share.is_whole();
  const auto is_left = [&](const std::string& id) { return !is_among(id, holder.share.members); };
  return static_cast<std::size_t>(std::ranges::count_if(door_.members, is_left)) < door_.count;
}

void OwnCallers::look() {
  looked_ = now();
  by_id_.clear();
  by_ports_.clear();
  std::map<std::string, std::string> sockets;
  for (const Request& request : requests_) {
    const Paths paths = resolve_paths(request.where).value_or(Paths(request.paths));
    for (const Holder& holder : find_holders(paths, kByPid)) {
      if (!keeps_server_away(holder, request)) continue;
      if (holder.id) by_id_[*holder.id] = holder.label;
      for (const Pid pid : processes_of(holder, paths)) {
        for (const auto& [number, name] : os::open_files_of(pid).value_or(os::OpenFiles{})) {
          if (name.starts_with("socket:")) sockets[name] = holder.label;
        }
      }
    }
  }
  for (const os::TcpSocket& socket :
       sockets.empty() ? std::vector<os::TcpSocket>{} : os::tcp_sockets()) {
    if (const auto own = sockets.find(socket.name); own != sockets.end())
      by_ports_[{socket.port, socket.peer_port}] = own->second;
  }
}

std::optional<std::string> OwnCallers::hold_of(const Call& call) {
  if (!call.ports && call.hold_id.empty()) return std::nullopt;
  if (looked_ <= call.arrived) look();
  if (const auto found = by_id_.find(call.hold_id); found != by_id_.end()) return found->second;
  const auto found = call.ports ? by_ports_.find(*call.ports) : by_ports_.end();
  return found != by_ports_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace hold
