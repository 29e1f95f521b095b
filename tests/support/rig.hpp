#pragma once

#include "support/box.hpp"

namespace hold::test {

// A box with hardware: a sysroot, and the stand-in NVML.
class Rig : public Box {
 protected:
  Rig() { env["WITNESS"] = "each"; }

  // A GPU that is a pool of members 0, 1, ...
  void pool(int members, const std::string& more_keys = "") const;
  // At 0000:<bus>:00.0, with the node sysroot/dev/dri/<node> or sysroot/dev/accel/<node>. Returns
  // its directory in sysfs.
  std::string add_card(const std::string& driver, const std::string& bus,
                       const std::string& node) const;
  // As NVML's next. Its UUID is GPU-<bus>-uuid. Returns its directory.
  std::string add_nvidia(int bus);
  void log_kernel(const std::string& text, int priority = 3, long seconds_ago = 0) const;
  void set_memory(long available_mib, long parked_mib = 0) const;
  // Until something has opened that file twice more, and so has acted on what it holds now.
  void await_readings(const std::string& name) const;

  Json last_record(const std::string& device) const {
    return history("fleet/" + device + "-queue").back();
  }

 private:
  int nvidias_ = 0;
};

}  // namespace hold::test
