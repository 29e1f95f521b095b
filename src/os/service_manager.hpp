#pragma once

#include "base/time.hpp"
#include "os/fd.hpp"

namespace hold::os {

// systemd's notification socket. Without one, all of this does nothing.
class ServiceManager {
 public:
  // Takes its variables out of the environment, so that no child speaks for us.
  static ServiceManager take_over();

  void tell(std::string_view lines) const;
  // Returns when to call again.
  Instant feed_watchdog();

 private:
  std::string address_;
  Duration interval_ = kForever;
  Instant next_feed_{};
};

}  // namespace hold::os
