#pragma once

#include "turn/obstacle.hpp"
#include "turn/turn.hpp"

namespace hold {

// A request's hardware, by the members that the config file has now.
class CurrentHardware {
 public:
  explicit CurrentHardware(const Request& request)
      : request_(request), read_(request.config_info) {}

  // An error while the request cannot be met, or the file does not answer.
  Result<const Hardware*> get();

 private:
  const Request& request_;
  std::optional<os::FileInfo> read_;
  std::optional<Result<Hardware>> changed_;
};

// Why a pool has too few members for us.
class Shortage {
 public:
  void add(const Member& member, const Obstacle& why);
  Obstacle conclude(std::size_t free, std::size_t needed);

 private:
  Obstacle obstacle_{.reason = {}, .recheck = 500ms, .ends_with_record = true, .is_fleeting = true};
  Words unusable_;  // reasons that no holder's end removes
  Words in_use_;
  std::size_t with_keepers_ = 0;
  std::size_t soon_free_ = 0;
  std::size_t out_of_order_ = 0;
  Duration overtime_{};
};

// If failed clean-ups leave it too few members. It only looks, so any waiter may ask.
std::optional<Reason> lacks_sound_members(const Request& request, const Paths& paths);

}  // namespace hold
