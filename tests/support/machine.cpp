#include "support/machine.hpp"

#include <filesystem>

namespace hold::test {

std::string Machine::pci_card(const std::string& bridges, const std::string& address,
                              const std::string& driver) {
  std::string directory = "sysroot/sys/devices/pci0000:00/" + bridges + address;
  write(directory + "/uevent", "DRIVER=" + driver + "\nPCI_SLOT_NAME=" + address + "\n");
  write(directory + "/power/runtime_status", "active\n");
  const int number = render_nodes_++;
  for (const int minor : {number, 128 + number}) {
    const std::string node = (minor < 128 ? "card" : "renderD") + std::to_string(minor);
    write("sysroot/sys/class/drm/" + node + "/dev", "226:" + std::to_string(minor) + "\n");
    write("sysroot/dev/dri/" + node, "");
    std::filesystem::create_directory_symlink(path(directory),
                                              path("sysroot/sys/class/drm/" + node + "/device"));
  }
  return directory;
}

void Machine::compute_node(int location, int render_minor, const std::string& more) {
  const std::string nodes = "sysroot/sys/class/kfd/kfd/topology/nodes/";
  write(nodes + "0/properties", "cpu_cores_count 16\nsimd_count 0\n");
  write("sysroot/dev/kfd", "");
  const std::string node = nodes + std::to_string(++compute_nodes_);
  write(node + "/properties", "simd_count 96\nlocation_id " + std::to_string(location) +
                                  "\ndomain 0\ndrm_render_minor " + std::to_string(render_minor) +
                                  "\n" + more);
  write(node + "/gpu_id", std::to_string(1000 + compute_nodes_) + "\n");
  write(node + "/mem_banks/0/properties", "size_in_bytes " + std::to_string(24 * kGiB) + "\n");
}

std::string Machine::list_in_proc(int bus, const std::string& model, int numa_node) {
  std::string minor = std::to_string(minors_++);
  const std::string address =
      std::string("0000:") + "0123456789abcdef"[bus / 16] + "0123456789abcdef"[bus % 16] + ":00.0";
  write("sysroot/proc/driver/nvidia/gpus/" + address + "/information",
        "Model: \t\t " + model + "\nDevice Minor: \t " + minor + "\n");
  write("sysroot/sys/bus/pci/devices/" + address + "/numa_node", std::to_string(numa_node) + "\n");
  write("sysroot/dev/nvidiactl", "");
  return minor;
}

std::string Machine::nvidia(int bus, const std::string& model, long mib, int numa_node) {
  std::string directory = add_nvidia(bus);
  const std::string minor = list_in_proc(bus, model, numa_node);
  write(directory + "/name", model + "\n");
  write(directory + "/total", std::to_string(mib << 20));
  write(directory + "/memory", "0");
  write(directory + "/load", "0");
  write(directory + "/minor", minor);
  write("sysroot/dev/nvidia" + minor, "");
  return directory;
}

std::string Machine::radeon(const std::string& bus, const std::string& model, long gib) {
  std::string directory = pci_card("0000:00:01.1/0000:01:00.0/", "0000:" + bus + ":00.0", "amdgpu");
  compute_node(std::stoi(bus, nullptr, 16) << 8, 127 + render_nodes_);
  write(directory + "/product_name", model + "\n");
  write(directory + "/mem_info_vram_vendor", "samsung\n");
  write(directory + "/mem_info_vram_total", std::to_string(gib * kGiB));
  write(directory + "/mem_info_vram_used", "0");
  write(directory + "/gpu_busy_percent", "0\n");
  write(directory + "/hwmon/hwmon3/temp1_input", "41000\n");
  return directory;
}

std::string Machine::ryzen_graphics(const std::string& bus) {
  std::string directory = pci_card("0000:00:08.1/", "0000:" + bus + ":00.0", "amdgpu");
  compute_node(std::stoi(bus, nullptr, 16) << 8, 127 + render_nodes_);
  write(directory + "/mem_info_vram_total", std::to_string(kGiB / 2));
  write(directory + "/mem_info_vram_used", "0");
  write(directory + "/mem_info_gtt_total", std::to_string(32 * kGiB));
  write(directory + "/mem_info_gtt_used", "0");
  write(directory + "/hwmon/hwmon4/temp1_input", "45000\n");
  return directory;
}

std::string Machine::intel_graphics() {
  return pci_card("", "0000:00:02.0", "i915");
}

void Machine::ryzen_with_radeon() {
  radeon("03", "", 24);
  const std::string directory = "sysroot/sys/class/drm/card0/device/";
  write(directory + "vendor", "0x1002\n");
  write(directory + "device", "0x744c\n");
  write(directory + "revision", "0xc8\n");
  write("sysroot/usr/share/libdrm/amdgpu.ids",
        "# ids\n744C,\tC8,\tAMD Radeon RX 7900 XTX\n744C,\tCC,\tAMD Radeon RX 7900 XT\n");
  ryzen_graphics("13");
}

void Machine::ryzen_with_geforce() {
  ryzen_graphics("13");
  nvidia(1, "NVIDIA GeForce RTX 4090", 24564);
}

void Machine::core_with_geforce() {
  intel_graphics();
  nvidia(1, "NVIDIA GeForce RTX 3060", 12288);
}

void Machine::core_with_two_arcs() {
  intel_graphics();
  for (const std::string bus : {"03", "07"}) {
    const std::string directory = pci_card("0000:00:01.0/", "0000:" + bus + ":00.0", "xe");
    write(directory + "/vendor", "0x8086\n");
    write(directory + "/device", "0xe20b\n");
  }
  write("sysroot/usr/share/misc/pci.ids",
        "1002  AMD\n\te20b  Other\n8086  Intel\n# a note\n\te20b  Battlemage G21 [Arc B580]\n");
}

void Machine::strix_halo() {
  ryzen_graphics("c5");
  write(add_card("amdxdna", "c6", "accel0") + "/vbnv", "RyzenAI-npu5\n");
}

void Machine::lunar_lake() {
  pci_card("", "0000:00:02.0", "xe");
  write(add_card("intel_vpu", "0b", "accel0") + "/npu_busy_time_us", "0\n");
}

void Machine::mixed_workstation() {
  nvidia(0x01, "NVIDIA GeForce RTX 4090", 24564);
  nvidia(0x21, "NVIDIA A10", 23028);
  nvidia(0x41, "NVIDIA A100-SXM4-80GB", 81920);
  pool(3);
}

void Machine::bridged_pairs() {
  for (int number = 0; number < 4; ++number) {
    write(nvidia(1 + number, "NVIDIA RTX A6000", 49140) + "/links",
          "down\n" + std::to_string(1 + (number + 2) % 4) + "\n");
  }
  pool(4);
}

void Machine::two_socket_server() {
  for (int number = 0; number < 4; ++number)
    nvidia(1 + number, "NVIDIA L40S", 46068, number == 0 ? 0 : 1);
  pool(4);
}

void Machine::hgx() {
  for (int number = 0; number < 8; ++number) {
    write(nvidia(0x18 + 0x10 * number, "NVIDIA H100 80GB HBM3", 81559, number / 4) + "/links",
          "switch\nswitch\n");
  }
  pool(8);
}

void Machine::mig_server() {
  const std::string first = nvidia(0x17, "NVIDIA A100-PCIE-40GB", 40960);
  nvidia(0x65, "NVIDIA A100-PCIE-40GB", 40960);
  remove(first + "/load");
  for (const std::string number : {"0", "2", "3"}) {
    const std::string slice = std::string(first).append("/slices/").append(number);
    write(slice + "/uuid", "MIG-" + number + "-uuid");
    write(slice + "/name", "NVIDIA A100-PCIE-40GB MIG 2g.10gb");
    write(slice + "/instance", "1" + number);
    write(slice + "/total", std::to_string(9984L << 20));
    write(slice + "/memory", "0");
  }
}

void Machine::partitioned_mi300x() {
  for (const std::string bus : {"0c", "22"}) {
    const std::string directory = pci_card("0000:00:01.1/", "0000:" + bus + ":00.0", "amdgpu");
    write(directory + "/product_name", "AMD Instinct MI300X\n");
    write(directory + "/mem_info_vram_vendor", "hynix\n");
    write(directory + "/unique_id", "00000000000000" + bus + "\n");
    for (int part = 0; part < 8; ++part) {
      if (part > 0) write("sysroot/dev/dri/renderD" + std::to_string(128 + render_nodes_++), "");
      compute_node(std::stoi(bus, nullptr, 16) << 8 | part, 127 + render_nodes_, "hive_id 77\n");
    }
  }
}

void Machine::container_with_radeons(const std::set<int>& given) {
  for (int number = 0; number < 8; ++number) {
    radeon("1" + std::to_string(number), "MI210 #" + std::to_string(number), 64);
    if (given.contains(number)) continue;
    remove("sysroot/dev/dri/card" + std::to_string(number));
    remove("sysroot/dev/dri/renderD" + std::to_string(128 + number));
    write("sysroot/sys/class/kfd/kfd/topology/nodes/" + std::to_string(number + 1) + "/properties",
          "");
  }
}

void Machine::container_with_nvidias(const std::set<int>& given) {
  for (int number = 0; number < 8; ++number) {
    const std::string model = "NVIDIA H100 #" + std::to_string(number);
    if (given.contains(number))
      nvidia(0x10 + number, model, 81559);
    else
      list_in_proc(0x10 + number, model);
  }
}

void Machine::server_with_a_failed_start(int failed) {
  for (int number = 0; number < 4; ++number) {
    if (number == failed)
      write("sysroot/dev/nvidia" + list_in_proc(1 + number, "Unknown"), "");
    else
      nvidia(1 + number, "NVIDIA L40S", 46068);
  }
  pool(4);
}

void Machine::spark() {
  remove(nvidia(1, "NVIDIA GB10", 0) + "/memory");
}

Child& Machine::outsider(const std::string& name, const std::string& files) {
  Child& child = start("WITNESS=-" + name + " job " + name + " stay " + files);
  await_start(name);
  return child;
}

void Machine::set_use(int card, long gib, const std::map<pid_t, long>& processes) {
  std::string lines;
  for (const auto& [pid, own] : processes)
    lines += std::to_string(pid) + " " + std::to_string(own * kGiB) + "\n";
  write("nvml/" + std::to_string(card) + "/processes", lines);
  write("nvml/" + std::to_string(card) + "/memory", std::to_string(gib * kGiB));
}

void Machine::await_baseline() {
  await("a baseline", [&] { return run("find run fleet -name 'memory.*' | grep .").code == 0; });
}

std::string Machine::members_by_init() {
  write("hold.toml", "");
  const std::string said = run("hold init --dry-run --group $(id -g) 2>&1").out;
  const std::size_t start = said.find("members = [");
  if (start == std::string::npos) return "";
  std::string list = said.substr(start + 11, said.find(']', start) - start - 11);
  std::erase_if(list, [](char c) { return c == '"' || c == ' '; });
  return list;
}

std::string Machine::given(const std::string& options, const std::string& variable) {
  const Output output = run("hold gpu -n " + options + " -- printenv " + variable);
  return output.code == 0 ? output.out.substr(0, output.out.size() - 1)
                          : "exit " + std::to_string(output.code);
}

}  // namespace hold::test
