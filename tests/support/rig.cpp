#include "support/rig.hpp"

#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <filesystem>
#include <fstream>

namespace hold::test {

void Rig::pool(int members, const std::string& more_keys) const {
  std::string list;
  for (int member = 0; member < members; ++member) list += "\"" + std::to_string(member) + "\", ";
  write("hold.toml", "[device.gpu]\nmembers = [" + list + "]\n" + more_keys + "\n");
}

std::string Rig::add_card(const std::string& driver, const std::string& bus,
                          const std::string& node) const {
  const bool is_npu = node.starts_with("accel");
  std::string directory = "sysroot/sys/devices/pci0000:00/0000:" + bus + ":00.0";
  const std::string entry =
      path(std::string("sysroot/sys/class/") + (is_npu ? "accel/" : "drm/") + node);
  write(directory + "/uevent", "DRIVER=" + driver + "\nPCI_SLOT_NAME=0000:" + bus + ":00.0\n");
  write(std::string("sysroot/dev/") + (is_npu ? "accel/" : "dri/") + node, "");
  std::filesystem::create_directories(entry);
  std::filesystem::create_directory_symlink(path(directory), entry + "/device");
  return directory;
}

std::string Rig::add_nvidia(int bus) {
  std::string directory = "nvml/" + std::to_string(nvidias_++);
  write(directory + "/bus", std::to_string(bus));
  write(directory + "/uuid", "GPU-" + std::to_string(bus) + "-uuid");
  write(directory + "/temperature", "40");
  write(directory + "/energy", "1000000");
  return directory;
}

void Rig::log_kernel(const std::string& text, int priority, long seconds_ago) const {
  using namespace std::chrono;
  const auto time =
      duration_cast<microseconds>(steady_clock::now().time_since_epoch() - seconds(seconds_ago));
  std::ofstream(path("sysroot/dev/kmsg"), std::ios::app)
      << priority << ",1," << time.count() << ",-;" << text << "\n SUBSYSTEM=pci\n";
}

void Rig::set_memory(long available_mib, long parked_mib) const {
  const std::string half = std::to_string(parked_mib * 1024 * 1024 / getpagesize() / 2);
  write("sysroot/proc/zoneinfo",
        "Node 0, zone   Normal\n  pagesets\n    cpu: 0\n              count: " + half +
            "\n              high:  99999999\n    cpu: 1\n              count: " + half + "\n");
  write("sysroot/proc/meminfo", "MemTotal:       16777216 kB\nMemAvailable:   " +
                                    std::to_string(available_mib * 1024) + " kB\n");
}

void Rig::await_readings(const std::string& name) const {
  const int watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
  inotify_add_watch(watch, path(name).c_str(), IN_CLOSE_NOWRITE);
  std::array<char, 4096> events{};
  for (int reading = 0; reading < 2; ++reading)
    await("a reading of " + name, [&] { return ::read(watch, events.data(), events.size()) > 0; });
  close(watch);
}

}  // namespace hold::test
