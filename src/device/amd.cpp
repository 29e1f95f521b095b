#include <algorithm>
#include <array>

#include "device/vendor.hpp"
#include "os/dir.hpp"
#include "os/file.hpp"

namespace hold {
namespace {

constexpr FaultPhrase amdgpu(std::string_view phrase, bool needs_driver = true) {
  return {"amdgpu", CardKind::kGpu, phrase, needs_driver};
}
constexpr FaultPhrase amdxdna(std::string_view phrase) {
  return {"amdxdna", CardKind::kNpu, phrase};
}

constexpr std::array kAmdFaults{amdgpu("gfxhub*page fault", false),
                                amdgpu("gfxhub0*page fault", false),
                                amdgpu("mmhub*page fault", false),
                                amdgpu("mmhub0*page fault", false),
                                amdgpu("ring*timeout"),
                                amdgpu("ring*timeout signaled seq", false),
                                amdgpu("MES failed to", false),
                                amdgpu("MES*failed to respond", false),
                                amdgpu("MES*unrecoverable state", false),
                                amdgpu("failed to*MES"),
                                amdgpu("ring*reset"),
                                amdgpu("GPU reset"),
                                amdgpu("GPU hang"),
                                amdgpu("VRAM is lost", false),
                                amdgpu("device wedged"),
                                amdgpu("WARNING*reset"),
                                amdgpu("WARNING*hang"),
                                amdgpu("WARNING*gpu recover"),
                                amdxdna("command*timeout"),
                                amdxdna("command*timed out"),
                                amdxdna("cmd*timeout"),
                                amdxdna("TDR timeout"),
                                amdxdna("firmware timeout"),
                                amdxdna("completion timeout"),
                                amdxdna("isn t making progress"),
                                amdxdna("IO_PAGE_FAULT"),
                                amdxdna("ERROR*fault"),
                                amdxdna("power cycle"),
                                amdxdna("power cycled"),
                                amdxdna("power cycling")};

struct ComputeNode {
  std::string address;
  std::string id;
};

// ROCm numbers GPUs as the kernel's compute topology lists them, which need not be bus order.
std::vector<ComputeNode> nodes_in_rocm_order() {
  const std::string nodes = hardware_path("/sys/class/kfd/kfd/topology/nodes/");
  std::vector<ComputeNode> found;
  for (std::size_t node = 0; os::is_directory(concat(nodes, node)); ++node) {
    const std::string properties = read_attribute(concat(nodes, node, "/properties"));
    const auto number = [&](std::string_view key) {
      return parse_number<unsigned>(value_after(properties, key).value_or("")).value_or(0);
    };
    if (number("simd_count ") == 0) continue;
    const unsigned location = number("location_id ");
    found.push_back(
        {pci_address(number("domain "), location >> 8U, (location >> 3U) & 31U, location & 7U),
         read_attribute(concat(nodes, node, "/gpu_id"))});
  }
  return found;
}

// Those with a compute queue on that card, of any account.
std::vector<Pid> rocm_clients(const std::string& address) {
  const std::string processes = hardware_path("/sys/class/kfd/kfd/proc/");
  const Words pids = os::list_directory(processes);
  std::vector<Pid> clients;
  for (const ComputeNode& node :
       pids.empty() ? std::vector<ComputeNode>{} : nodes_in_rocm_order()) {
    for (const std::string& pid : node.address == address ? pids : Words{}) {
      const std::string queues = concat(processes, pid, "/queues/");
      const auto is_on_it = [&](const std::string& queue) {
        return read_attribute(concat(queues, queue, "/gpuid")) == node.id;
      };
      if (const auto number = parse_number<Pid>(pid);
          number && std::ranges::any_of(os::list_directory(queues), is_on_it))
        clients.push_back(*number);
    }
  }
  return clients;
}

class Amd final : public Vendor {
 public:
  std::string_view name() const override { return "amd"; }
  bool has_driver(std::string_view driver) const override {
    return driver == "amdgpu" || driver.starts_with("amdxdna");
  }
  std::span<const FaultPhrase> faults() const override { return kAmdFaults; }

  // HIP applies its own filter to what ROCR has left, so the same index in both would leave none.
  Words mask(const Cards& cards, bool by_uuid) const override {
    Cards renumbered = by_uuid ? identified(cards) : cards;
    const std::vector<ComputeNode> order = nodes_in_rocm_order();
    for (Card& card : renumbered) {
      const auto found = std::ranges::find(order, card.address, &ComputeNode::address);
      if (found != order.end()) card.index = static_cast<std::size_t>(found - order.begin());
    }
    return {"ROCR_VISIBLE_DEVICES=" + indices_of(renumbered, by_uuid), "HIP_VISIBLE_DEVICES",
            "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"};
  }

  bool counts_all_work(const Card& card) const override { return card.kind == CardKind::kNpu; }
  std::optional<std::string> uncounted_node(const Card& card) const override {
    return card.kind == CardKind::kGpu ? std::optional(hardware_path("/dev/kfd")) : std::nullopt;
  }

  Cards identify(const Card& card) const override {
    Card known = card;
    const std::string id =
        card.directory.empty() ? "" : read_attribute(card.directory + "/unique_id");
    if (!id.empty()) known.uuid = "GPU-" + id;
    return {known};
  }

  std::optional<EnergyReading> energy(const Card& card) const override {
    return card.kind == CardKind::kGpu && is_apu(card) ? std::nullopt : Vendor::energy(card);
  }

  // An APU keeps a model in the system's memory, which the driver counts as GTT.
  std::optional<CardMemory> memory(const Card& card) const override {
    const auto bytes = [&](const char* name) {
      return parse_number<std::uint64_t>(
          read_attribute(concat(card.directory, "/mem_info_", name)));
    };
    const auto used = card.directory.empty() ? std::nullopt : bytes("vram_used");
    if (!used) return std::nullopt;
    CardMemory memory{*used, bytes("vram_total").value_or(0)};
    if (!is_apu(card)) return memory;
    return CardMemory{memory.used + bytes("gtt_used").value_or(0),
                      memory.total + bytes("gtt_total").value_or(0)};
  }

  std::optional<std::vector<Pid>> listed_clients(const Card& card) const override {
    return card.kind == CardKind::kGpu ? std::optional(rocm_clients(card.address)) : std::nullopt;
  }

 private:
  // Its power includes the CPU's. Most have a northbridge voltage, and none has memory of its own.
  static bool is_apu(const Card& card) {
    if (hwmon_file(card, "in1_input")) return true;
    if (os::info_of(card.directory + "/mem_info_vram_vendor")) return false;
    const std::string metrics = os::read_file(card.directory + "/gpu_metrics", 4).value_or("");
    if (metrics.size() == 4) return metrics[2] > 1;  // the format's revision
    return std::ranges::count(find_cards(CardKind::kNpu), &amd(), &Card::vendor) > 0;
  }
};

}  // namespace

const Vendor& amd() {
  static constexpr Amd kAmd;
  return kAmd;
}

}  // namespace hold
