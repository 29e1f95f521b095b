#pragma once

#include <variant>

#include "job/card_check.hpp"
#include "job/memory_check.hpp"
#include "job/planner.hpp"
#include "observe/current_hardware.hpp"
#include "recover/recovery.hpp"

namespace hold {

struct Admitted {};
struct WaitAgain {};  // in the queue, and then with a new guardian
using AdmissionResult = std::variant<Admitted, Blocker, WaitAgain, Ending>;

// Makes the readings of one device that place() asks the guardian for. A
// member is read by taking its lock, so whatever place() then hands out is ours already.
class DeviceProbe {
 public:
  explicit DeviceProbe(DeviceHold& device)
      : device_(device),
        files_(*device.files),
        hardware_(device.request),
        card_check_(files_.paths, device.request.settings),
        memory_check_(device),
        recovery_(device.recovery_context()) {}

  // Once admitted, the device has its grant. `expects_holder` spares a look at who has the lock.
  Result<AdmissionResult> try_to_lock(bool expects_holder);

  DeviceHold& device() const { return device_; }
  // The lock file to sleep on, if another has the whole device.
  const DeviceLock::Site* busy_site() const { return busy_site_; }
  // Those whom the last try met.
  bool holders_remain() const;

 private:
  Result<AdmissionResult> try_within(const Turn* turn, bool expects_holder);
  Result<std::optional<Blocker>> run_place(const std::vector<Candidate>& candidates);
  Result<std::optional<Blocker>> read_member(const Candidate& member, DeviceView& view);
  Result<std::optional<Blocker>> read_under_lock(const Candidate& member, DeviceView& view);
  Reading check_card(const Candidate& member, const std::vector<Candidate>& candidates);
  CardCheck::Fitness fitness_of(const Candidate& member, const std::vector<Candidate>& candidates);
  void take(const Start& start, const std::vector<Candidate>& candidates, const DeviceView& view);
  std::optional<Blocker> ask_sleeper_to_end() const;
  std::optional<Blocker> who_has(const Share& share);

  DeviceHold& device_;
  const DeviceFiles& files_;
  CurrentHardware hardware_;
  CardCheck card_check_;
  MemoryCheck memory_check_;
  Recovery recovery_;
  Duration unexplained_pause_{};

  // Of this try.
  Need need_;
  bool expects_holder_ = false;
  bool has_recovered_ = false;
  Occupancy occupancy_;
  bool knows_holders_ = false;
  const DeviceLock::Site* busy_site_ = nullptr;
};

}  // namespace hold
