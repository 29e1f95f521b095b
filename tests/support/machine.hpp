#pragma once

#include <set>

#include "support/lab.hpp"

namespace hold::test {

constexpr long kGiB = 1L << 30;

// Typical machines, as their drivers show them in sysfs, /proc, /dev and NVML.
class Machine : public Lab {
 protected:
  // These return the card's directory: NVML's, or that in sysfs.
  std::string nvidia(int bus, const std::string& model, long mib, int numa_node = 0);
  std::string radeon(const std::string& bus, const std::string& model, long gib);
  std::string ryzen_graphics(const std::string& bus);
  std::string intel_graphics();

  void ryzen_with_radeon();
  void ryzen_with_geforce();
  void core_with_geforce();
  void core_with_two_arcs();
  void strix_halo();
  void lunar_lake();
  // A 4090, an A10 and an A100.
  void mixed_workstation();
  // Four A6000, of which 0 and 2, and 1 and 3, have a bridge.
  void bridged_pairs();
  // Four L40S without links, of which 0 is on one NUMA node and the rest on the other.
  void two_socket_server();
  // Eight H100 behind NVSwitches.
  void hgx();
  // Two A100, the first in three slices.
  void mig_server();
  // Two MI300X in one hive, each in eight partitions.
  void partitioned_mi300x();
  // A container with these of the host's eight cards. Its /sys and /proc show all eight, and each
  // card's model ends in its number on the host.
  void container_with_radeons(const std::set<int>& given);
  void container_with_nvidias(const std::set<int>& given);
  // Four L40S in a pool, of which the files list this one and NVML does not.
  void server_with_a_failed_start(int failed);
  // A DGX Spark, whose GPU uses the box's memory.
  void spark();

  // A job outside any hold, with these redirections.
  Child& outsider(const std::string& name, const std::string& files);
  // What an NVIDIA card has in use, and how much of that each of these processes has, in GiB.
  void set_use(int card, long gib, const std::map<pid_t, long>& processes = {});
  // Until a hold has noted how much memory its cards had in use before it.
  void await_baseline();

  // What `hold init` would put into `members`, or nothing.
  std::string members_by_init();
  // HOLD_MEMBERS of a hold that does not wait, or its exit code.
  std::string given(const std::string& options, const std::string& variable = "HOLD_MEMBERS");
  Json card(std::size_t index) { return status("gpu")["cards"][index]; }

 private:
  std::string pci_card(const std::string& bridges, const std::string& address,
                       const std::string& driver);
  // Returns its minor number.
  std::string list_in_proc(int bus, const std::string& model, int numa_node = 0);
  void compute_node(int location, int render_minor, const std::string& more = "");

  int render_nodes_ = 0;
  int compute_nodes_ = 0;
  int minors_ = 0;
};

}  // namespace hold::test
