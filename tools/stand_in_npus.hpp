#pragma once

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <filesystem>
#include <fstream>

#include "base/text.hpp"

namespace hold {

// Under that HOLD_SYSROOT. No driver has their nodes' major number, so an opening that the kernel
// allows fails with ENXIO. It needs root.
inline void add_stand_in_npus(const std::string& sysroot, unsigned count) {
  namespace fs = std::filesystem;
  fs::create_directories(sysroot + "/dev/accel");
  for (unsigned npu = 0; npu < count; ++npu) {
    const std::string device = concat(sysroot, "/sys/class/accel/accel", npu, "/device");
    fs::create_directories(device);
    std::ofstream(device + "/uevent") << "DRIVER=amdxdna\nPCI_SLOT_NAME=0000:0" << npu << ":00.0\n";
    const std::string node = concat(sysroot, "/dev/accel/accel", npu);
    mknod(node.c_str(), S_IFCHR, makedev(60, npu));
    fs::permissions(node, fs::perms(0666));
  }
}

}  // namespace hold
