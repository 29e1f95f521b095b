#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <deque>

#include "base/escape.hpp"
#include "guard/guard.hpp"
#include "os/dir.hpp"
#include "os/guard_socket.hpp"
#include "os/lock.hpp"
#include "os/log.hpp"
#include "os/service_manager.hpp"
#include "os/system.hpp"

namespace hold::guard {
namespace {

constexpr std::string_view kUsage = R"(Usage: hold-guard [on | off]
Lets only a hold open a device whose `enforce` is "on". It needs root.
  hold-guard      serves until it is ended; `hold init --enforce` has systemd do that
  hold-guard off  lifts everything, until `hold-guard on` or the next boot
  hold-guard on   takes that back
)";

constexpr std::size_t kMostPending = 64;  // connections that have not asked yet
constexpr int kFromSystemd = 3;

// The lock keeps a second guard away. The link tells an uninstall whose guard this is.
Result<os::File> take_directory() {
  const std::string path = os::guard_directory();
  umask(022);
  mkdir(path.c_str(), 0755);
  const os::Dir directory = TRY(os::Dir::open(path));
  if (directory.info().owner != os::kRoot || (directory.info().mode & 022U) != 0)
    return Error{path + " must be root's alone; remove it"};
  unlink((path + "/program").c_str());
  std::ignore = symlink(os::real_path("/proc/self/exe").c_str(), (path + "/program").c_str());
  return os::open_private(path + "/lock");  // whoever could open it could lock it
}

// Anyone may ask. What is granted depends on who does.
Result<os::Fd> open_socket() {
  const sockaddr_un address = TRY(os::guard_address());
  os::Fd fd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  unlink(address.sun_path);
  if (bind(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      chmod(address.sun_path, 0666) != 0 || listen(fd.get(), SOMAXCONN) != 0)
    return os::failure("listen on", address.sun_path);
  return fd;
}

// False if it has not asked yet. Descriptors that it sends are dropped by the kernel.
bool serve_one(Guard& guard, const os::Fd& connection) {
  static std::array<char, Request::kLongest + 1> message;
  static std::array<gid_t, NGROUPS_MAX> groups;
  const ssize_t length = recv(connection.get(), message.data(), message.size(), 0);
  if (length < 0 && errno == EAGAIN) return false;
  ucred peer{};
  socklen_t peer_size = sizeof peer;
  socklen_t size = sizeof groups;
  // One that has given up must not be granted anything later.
  if (length <= 0 || os::has_hung_up(connection) ||
      getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) != 0 ||
      getsockopt(connection.get(), SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) != 0)
    return true;
  Peer who{Pid{peer.pid}, Uid{peer.uid}, {groups.begin(), groups.begin() + size / sizeof(gid_t)}};
  who.groups.push_back(peer.gid);
  const std::string answer = guard.answer({message.data(), static_cast<std::size_t>(length)}, who);
  send(connection.get(), answer.data(), answer.size(), MSG_NOSIGNAL);
  return true;
}

Result<> serve() {
  const bool is_activated = os::variable("LISTEN_PID") == concat(os::own_pid());
  const os::ServiceManager manager = os::ServiceManager::take_over();
  const os::File lock = TRY(take_directory());
  if (!os::try_flock(lock)) return Error{"another hold-guard is running"};
  if (!is_activated) unlink(Guard::off_file().c_str());
  Guard guard;
  // Under systemd it stays, to tell each hold what is missing.
  if (const Result<> ready = guard.refresh(); !ready) {
    if (!is_activated) return ready.error();
    os::say(ready.error().message);
  }
  const os::Fd listener = is_activated ? os::Fd(kFromSystemd) : TRY(open_socket());
  os::never_block(listener.get());
  manager.tell("READY=1");

  std::deque<os::Fd> pending;
  for (Instant next_look = now();;) {
    std::vector<pollfd> watched{{listener.get(), POLLIN, 0}};
    for (const os::Fd& connection : pending) watched.push_back({connection.get(), POLLIN, 0});
    poll(watched.data(), watched.size(),
         static_cast<int>(std::max<Duration>(next_look - now(), 0s) / 1ms) + 1);
    if (os::Fd next(accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)); next)
      pending.push_back(std::move(next));
    std::erase_if(pending, [&](const os::Fd& connection) { return serve_one(guard, connection); });
    if (pending.size() > kMostPending) pending.pop_front();
    if (now() < next_look) continue;
    next_look = now() + 1s;
    if (!is_activated && os::info_of(Guard::off_file())) return Guard::lift();
    if (guard.has_filter()) best_effort(guard.refresh());  // the next to ask is told
    guard.sweep_and_log();
  }
}

Result<> switch_off() {
  const Result<os::File> directory = take_directory();
  const Result<> noted = directory ? os::replace_file(Guard::off_file(), "") : directory.error();
  TRY(Guard::lift());
  if (!noted) return Error{"it is lifted, but may come back: " + noted.error().message};
  return os::print(
      "Anyone may open the devices now. To keep it so, and to let holds start, set enforce = "
      "\"off\".\nEnd the holds that run on a part of a pool: their masks now count other cards.\n");
}

Result<> switch_on() {
  if (unlink(Guard::off_file().c_str()) == 0)
    os::say("a hold or keeper that runs now counts as an outsider; `hold doctor` names it");
  const std::string answer = TRY(os::ask_guard("status -", 60s));
  const auto problem = value_after(answer, "error=");
  if (const auto stale = value_after(answer, "stale="); problem || stale)
    return Error{percent_decode(problem ? *problem : *stale)};
  return {};
}

Result<> run(const Words& words) {
  const std::string verb = join(words, " ");
  if (verb == "-h" || verb == "--help") return os::print(kUsage);
  if (verb == "--version") return os::print("hold-guard " HOLD_VERSION "\n");
  if (!words.empty() && verb != "on" && verb != "off") return Error{"it takes on or off (try -h)"};
  if (os::own_uid() != os::kRoot) return Error{"only root can run it; use sudo"};
  if (words.empty()) return serve();
  return verb == "on" ? switch_on() : switch_off();
}

}  // namespace
}  // namespace hold::guard

int main(int argc, char** argv) {
  using namespace hold;
  os::set_program_name("hold-guard");
  os::reserve_standard_streams();
  const Result<> done = guard::run(Words(argv + std::min(argc, 1), argv + argc));
  if (!done) os::say(done.error().message);
  return done ? 0 : 2;
}
