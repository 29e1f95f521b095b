#include <algorithm>

#include "device/kfd.hpp"
#include "os/dir.hpp"
#include "os/file.hpp"

namespace hold {
namespace {

class Amd final : public Vendor {
 public:
  std::string_view name() const override { return "amd"; }
  bool has_driver(std::string_view driver) const override {
    return driver == "amdgpu" || driver.starts_with("amdxdna");
  }

  // HIP applies its own filter to what ROCR has left, so the same index in both would leave none.
  Words mask(const Cards& cards, bool by_uuid, const Cards& hidden) const override {
    const auto nodes = kfd::nodes();
    const auto in_rocms_order = [&](Cards renumbered) {
      for (Card& card : renumbered) {
        if (const kfd::Node* node = kfd::node_of(card, nodes))
          card.index = static_cast<std::size_t>(node - nodes.data());
      }
      return renumbered;
    };
    return {
        "ROCR_VISIBLE_DEVICES=" + indices_of(in_rocms_order(by_uuid ? identified(cards) : cards),
                                             by_uuid, in_rocms_order(hidden)),
        "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"};
  }

  bool counts_all_work(const Card& card) const override { return card.kind == CardKind::kNpu; }
  std::optional<std::string> runtime_node(const Card& card) const override {
    return card.kind == CardKind::kGpu ? std::optional(hardware_path("/dev/kfd")) : std::nullopt;
  }

  Cards identify(const Card& card) const override {
    Card known = card;
    const std::string id =
        card.directory.empty() || card.part ? "" : read_attribute(card.directory + "/unique_id");
    if (!id.empty()) known.uuid = "GPU-" + id;
    return {known};
  }

  // An APU's power includes the CPU's.
  std::optional<EnergyReading> energy(const Card& card) const override {
    return card.kind == CardKind::kGpu && is_integrated(card) ? std::nullopt : Vendor::energy(card);
  }

  // An APU keeps a model in the system's memory, which the driver counts as GTT.
  std::optional<CardMemory> memory(const Card& card) const override {
    const auto bytes = [&](const char* name) {
      return parse_number<std::uint64_t>(
          read_attribute(concat(card.directory, "/mem_info_", name)));
    };
    const auto used = card.directory.empty() || card.part ? std::nullopt : bytes("vram_used");
    if (!used) return std::nullopt;
    CardMemory memory{*used, bytes("vram_total").value_or(0)};
    if (!is_integrated(card)) return memory;
    return CardMemory{memory.used + bytes("gtt_used").value_or(0),
                      memory.total + bytes("gtt_total").value_or(0)};
  }

  std::optional<std::uint64_t> total_memory(const Card& card) const override {
    if (!card.part) return Vendor::total_memory(card);
    const auto nodes = kfd::nodes();
    const kfd::Node* node = kfd::node_of(card, nodes);
    return node != nullptr ? node->memory() : std::nullopt;
  }

  std::optional<unsigned> load(const Card& card) const override {
    if (card.is_asleep()) return 0;
    return parse_number<unsigned>(read_attribute(card.directory + "/gpu_busy_percent"));
  }

  // The partitions of one card are joined too.
  Words links(const Card& card) const override {
    const auto nodes = kfd::nodes();
    const kfd::Node* node = kfd::node_of(card, nodes);
    Words links = node != nullptr ? kfd::peers_of(*node, nodes) : Words{};
    const auto hive =
        parse_number<std::uint64_t>(read_attribute(card.directory + "/xgmi_hive_info/xgmi_hive_id"))
            .value_or(node != nullptr ? node->hive : 0);
    if (hive != 0) links.push_back(concat("hive-", hive));
    if (card.part) links.push_back(card.address);
    return links;
  }

  std::optional<std::vector<Client>> listed_clients(const Card& card) const override {
    if (card.kind != CardKind::kGpu) return std::nullopt;
    if (os::list_directory(hardware_path("/sys/class/kfd/kfd/proc")).empty())
      return std::vector<Client>{};
    const auto nodes = kfd::nodes();
    const kfd::Node* node = kfd::node_of(card, nodes);
    return node != nullptr ? node->clients() : std::vector<Client>{};
  }

  // A Ryzen's graphics are behind the CPU's internal bridge, and have a northbridge voltage. Only
  // a card has memory chips with a maker, and the two kinds have their own formats of metrics.
  bool is_integrated(const Card& card) const override {
    if (card.directory.empty()) return false;
    if (hwmon_file(card, "in1_input")) return true;
    if (os::info_of(card.directory + "/mem_info_vram_vendor")) return false;
    const std::string bridge = name_of(parent_of(card.directory));
    if (bridge == "0000:00:08.1") return true;
    const std::string metrics =
        card.is_asleep() ? "" : os::read_file(card.directory + "/gpu_metrics", 4).value_or("");
    if (metrics.size() == 4) return metrics[2] > 1;
    return !pci_address(bridge) &&
           std::ranges::count(find_cards(CardKind::kNpu), &amd(), &Card::vendor) > 0;
  }

  // The first partition has the card's own nodes. The others' belong to no PCI device.
  void add_partitions(Cards& cards) const override {
    const auto nodes = kfd::nodes();
    Cards all;
    for (const Card& card : cards) {
      Cards parts;
      for (const kfd::Node& node : nodes) {
        if (card.vendor != this || card.kind != CardKind::kGpu || !node.is_on(card)) continue;
        Card& part = parts.emplace_back(card);
        part.part = static_cast<unsigned>(parts.size() - 1);
        if (part.part > 0U) part.nodes = {node.render_node};
      }
      if (parts.size() < 2) parts = {card};
      all.insert(all.end(), parts.begin(), parts.end());
    }
    cards = std::move(all);
  }
};

}  // namespace

const Vendor& amd() {
  static constexpr Amd kAmd;
  return kAmd;
}

}  // namespace hold
