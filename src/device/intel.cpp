#include <array>

#include "device/vendor.hpp"
#include "os/file.hpp"

namespace hold {
namespace {

constexpr std::array kIntelFaults{
    FaultPhrase{"i915", CardKind::kGpu, "GPU HANG ecode", false},
    FaultPhrase{"i915", CardKind::kGpu, "Resetting*for"},
    FaultPhrase{"i915", CardKind::kGpu, "reset request timed out"},
    FaultPhrase{"xe", CardKind::kGpu, "Engine reset"},
    FaultPhrase{"xe", CardKind::kGpu, "Timedout job"},
    FaultPhrase{"xe", CardKind::kGpu, "has declared device*as wedged"},
    FaultPhrase{"intel_vpu", CardKind::kNpu, "Recovery triggered by"},
    FaultPhrase{"intel_vpu", CardKind::kNpu, "Recovering the NPU", false}};

class Intel final : public Vendor {
 public:
  std::string_view name() const override { return "intel"; }
  bool has_driver(std::string_view driver) const override {
    return driver == "i915" || driver == "xe" || driver == "intel_vpu";
  }
  std::span<const FaultPhrase> faults() const override { return kIntelFaults; }

  // Only in a composite hierarchy is a number a card, and not one of its tiles.
  Words mask(const Cards& cards, bool /*by_uuid*/) const override {
    return {"ZE_AFFINITY_MASK=" + indices_of(cards, false), "ZE_ENABLE_PCI_ID_DEVICE_ORDER=1",
            "ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE"};
  }

  bool has_counter(const Card& card) const override {
    return os::info_of(busy_file(card)) || Vendor::has_counter(card);
  }

  std::optional<Duration> busy_time(const Card& card) const override {
    const auto busy = parse_number<std::uint64_t>(read_attribute(busy_file(card)));
    if (!busy || *busy > static_cast<std::uint64_t>(kForever / 1us)) return std::nullopt;
    return static_cast<std::int64_t>(*busy) * 1us;
  }

 private:
  static std::string busy_file(const Card& card) { return card.directory + "/npu_busy_time_us"; }
};

}  // namespace

const Vendor& intel() {
  static constexpr Intel kIntel;
  return kIntel;
}

}  // namespace hold
