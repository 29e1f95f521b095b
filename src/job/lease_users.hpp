#pragma once

#include "device/users.hpp"
#include "job/run_observers.hpp"
#include "supervise/lease.hpp"

namespace hold {

// The process that a lease belongs to. There is none if --pid names the box's init, as Slurm's
// Prolog does, since every process descends from that one.
std::optional<Pid> process_of(const Lease& lease);

// A lease's processes are its --pid, those that descend or descended from it, and those that have
// its variables. A process inside another hold or lease is not among them, nor is a spared one.
class LeaseUsers final : public DeviceUsers {
 public:
  LeaseUsers(const DeviceHolds& devices, RunReporter& reporter);

  void remember_descendants() override;
  Processes find() override;
  void report_waiting_for(const Processes& users) override;
  void report_ending(const Processes& users) override;

 private:
  bool is_of_this_lease(const CardUser& user, const std::vector<TicketText>& other_leases) const;

  const DeviceHolds& devices_;
  RunReporter& reporter_;
  const Words& spare_;
  std::string marker_;
  std::optional<os::Process> owner_;
  Processes above_owner_;
  Processes descendants_;
};

}  // namespace hold
