#pragma once

#include "request/request.hpp"

namespace hold {

// A request's hardware, by the members that the config file has now.
class CurrentHardware {
 public:
  explicit CurrentHardware(const Request& request)
      : request_(request), read_(request.config_info), members_(request.settings.members) {}

  // An error while the request cannot be met, or the file does not answer.
  Result<const Hardware*> get();

 private:
  const Request& request_;
  std::optional<os::FileInfo> read_;
  Words members_;
  Instant next_try_ = kNever;
  std::optional<Result<Hardware>> changed_;
};

}  // namespace hold
