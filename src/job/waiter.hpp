#pragma once

#include "job/planner.hpp"
#include "job/priority_inheritance.hpp"
#include "observe/current_hardware.hpp"
#include "schedule/place.hpp"

namespace hold {

// A hold's wait in one queue, until nobody is before it.
class Waiter {
 public:
  // `owner` has the device's files, which are replaced if the queue moves. A keeper's guardian has
  // none, since the keeper itself sees to that.
  Waiter(DeviceHolds& all, DeviceHold& device, std::unique_ptr<DeviceFiles>* owner)
      : all_(all), device_(device), files_(device.files), owner_(owner) {}

  // Returns nothing once we are first.
  Result<std::optional<Ending>> wait_until_first();

 private:
  // When things last changed.
  struct Changes {
    Instant at;
    WallTime queue;
    std::array<WallTime, 2> token_and_nudge;
  };

  Changes changes() const;
  bool has_news(const Changes& before, std::size_t place) const;
  Result<> follow_the_files();
  Position<Entry> look(const Words& ahead);
  void look_at_device(bool reads_gates);
  bool may_start_out_of_turn(const Entry& blocker, const Words& ahead, std::size_t place);
  bool is_next_after(const Entry& blocker);
  Behind behind(const Position<Entry>& position) const;
  bool may_start_beside(const Entry& blocker) const;
  Result<std::optional<Ending>> sleep_behind(const Entry& blocker, std::size_t place,
                                             const std::string& second, Duration poll,
                                             Instant deadline);
  bool may_sleep_on(const Entry& blocker, std::size_t place) const;
  bool are_all_members_held() const;

  DeviceHolds& all_;
  DeviceHold& device_;
  DeviceFiles*& files_;
  std::unique_ptr<DeviceFiles>* owner_;
  CurrentHardware hardware_{device_.request};
  Instant next_check_{};
  PriorityInheritance inheritance_{all_};
  Waker waker_;
  os::Fd woken_;

  // As of the last look.
  Occupancy occupancy_;
  std::shared_ptr<const Blocker> at_head_;
  std::shared_ptr<const Blocker> cannot_pass_;
};

// Refuses a nested hold whose lease has ended, or that would deadlock. It looks only once `next`
// has come.
Result<> check_outer_holds(const DeviceHold& device, Instant& next);

}  // namespace hold
