#include <array>

#include "device/nvml.hpp"
#include "device/vendor.hpp"

namespace hold {
namespace {

constexpr std::array kNvidiaFaults{FaultPhrase{"NVRM", CardKind::kGpu, "Xid"},
                                   FaultPhrase{"NVRM", CardKind::kGpu, "fallen off the bus"}};

bool is_meant_by(const Card& card, const Card& wanted) {
  if (!wanted.address.empty()) return card.address == wanted.address;
  if (!wanted.uuid.empty()) return card.uuid == wanted.uuid;
  return !wanted.index || card.index == wanted.index;
}

class Nvidia final : public Vendor {
 public:
  std::string_view name() const override { return "nvidia"; }
  bool has_driver(std::string_view driver) const override { return driver == "nvidia"; }
  std::span<const FaultPhrase> faults() const override { return kNvidiaFaults; }

  // CUDA's own order is fastest first, and some servers read the mask as integers.
  Words mask(const Cards& cards, bool by_uuid) const override {
    return {"CUDA_VISIBLE_DEVICES=" + indices_of(cards, by_uuid), "CUDA_DEVICE_ORDER=PCI_BUS_ID"};
  }

  bool needs_library() const override { return true; }
  bool has_thermometer(const Card& /*card*/) const override { return true; }
  bool has_counter(const Card& /*card*/) const override { return false; }
  bool counts_all_work(const Card& /*card*/) const override { return false; }

  // One that the kernel lists and the library does not is broken, and stays without an index.
  Cards identify(const Card& wanted) const override {
    Cards found;
    for (Card card : nvml::cards()) {
      if (!is_meant_by(card, wanted)) continue;
      card.nodes = wanted.nodes;
      if (const auto minor = nvml::minor_number(card))
        card.nodes.push_back(hardware_path(concat("/dev/nvidia", *minor)));
      found.push_back(std::move(card));
    }
    if (found.empty() && !wanted.address.empty()) found.emplace_back(wanted).index.reset();
    return found;
  }

  std::optional<Temperature> temperature(const Card& card) const override {
    return nvml::temperature(card);
  }
  std::optional<EnergyReading> energy(const Card& card) const override {
    return EnergyReading{EnergyReading::Unit::kJoules, nvml::joules(card),
                         concat("nvml ", card.name(), " ", card.uuid)};
  }
  std::optional<std::vector<Pid>> listed_clients(const Card& card) const override {
    return nvml::processes(card);
  }
};

}  // namespace

const Vendor& nvidia() {
  static constexpr Nvidia kNvidia;
  return kNvidia;
}

}  // namespace hold
