#pragma once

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

  // What `hold init` would put into `members`, or nothing.
  std::string members_by_init();
  // HOLD_MEMBERS of a hold that does not wait, or its exit code.
  std::string given(const std::string& options, const std::string& variable = "HOLD_MEMBERS");
  Json card(std::size_t index) { return status("gpu")["cards"][index]; }

 private:
  std::string pci_card(const std::string& bridges, const std::string& address,
                       const std::string& driver);
  void compute_node(int location, int render_minor, const std::string& more = "");

  int render_nodes_ = 0;
  int compute_nodes_ = 0;
  int minors_ = 0;
};

}  // namespace hold::test
