#include "os/service_manager.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <cstddef>
#include <cstdlib>
#include "base/text.hpp"
#include "os/system.hpp"

namespace hold::os {

ServiceManager ServiceManager::take_over() {
  ServiceManager manager;
  manager.address_ = variable("NOTIFY_SOCKET").value_or("");
  if (manager.address_.starts_with('@')) manager.address_[0] = '\0';
  const auto limit = parse_number<std::int64_t>(variable("WATCHDOG_USEC").value_or(""));
  const bool is_ours = variable("WATCHDOG_PID").value_or(concat(own_pid())) == concat(own_pid());
  if (limit.value_or(0) > 0 && is_ours)
    manager.interval_ = std::min<std::int64_t>(*limit / 3, 1h / 1us) * 1us;
  for (const char* name : {"NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID"}) unsetenv(name);
  return manager;
}

void ServiceManager::tell(std::string_view lines) const {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (address_.empty() || address_.size() > sizeof address.sun_path) return;
  address_.copy(address.sun_path, address_.size());
  const Fd fd(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sendto(fd.get(), lines.data(), lines.size(), MSG_DONTWAIT,
         reinterpret_cast<const sockaddr*>(&address),
         static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + address_.size()));
}

Instant ServiceManager::feed_watchdog() {
  if (interval_ == kForever) return kNever;
  if (now() >= next_feed_) {
    tell("WATCHDOG=1");
    next_feed_ = now() + interval_;
  }
  return next_feed_;
}

}  // namespace hold::os
