#pragma once

#include <list>
#include <map>

#include "job/device_probe.hpp"

namespace hold {

// The guardian's wait at the head of every queue. It takes all the devices or none, and sleeps with
// none in hand, so no two holds can wait for each other.
class Admission {
 public:
  // If it must sleep, it starts `group_signals` first, which would else slow the hand-off.
  Admission(DeviceHolds& devices, std::optional<os::GroupSignals>& group_signals);

  // Never a Blocker. Once admitted, we hold the device locks.
  Result<AdmissionResult> wait();

 private:
  Result<AdmissionResult> try_to_lock_all();
  Result<AdmissionResult> confine();
  AdmissionResult pause_or(Blocker blocker);
  std::optional<Blocker> stopped_caller() const;
  Result<std::optional<AdmissionResult>> look_again(bool is_admitted);
  bool is_a_standstill(const Blocker& blocker) const;
  os::Event sleep_while_held(Instant limit, Duration poll) const;
  Result<std::optional<Ending>> wait_out(const Blocker& blocker);
  bool begins_to_watch(const os::Dir& dir);
  bool begins_to_plan();
  Instant watch_for_scripts();
  void note_arrivals();
  Result<std::unique_ptr<os::LockSleeper>> sleeper_for(const Effect& effect) const;

  DeviceHolds& devices_;
  std::optional<os::GroupSignals>& group_signals_;
  std::list<DeviceProbe> probes_;   // in the order of their devices' names
  DeviceProbe* blocked_ = nullptr;  // where the last blocker was
  bool is_gated_ = false;
  std::optional<Instant> first_blocked_;
  Instant next_check_{};
  std::map<std::string, os::Fd> watches_;
  std::map<const DeviceHold*, std::pair<os::Fd, WallTime>> arrival_watches_;  // and since when
  std::map<const DeviceHold*, Waker> wakers_;
};

}  // namespace hold
