#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "base/escape.hpp"
#include "base/limits.hpp"
#include "device/vendor.hpp"

namespace hold {
namespace {

constexpr std::array kNvidiaFaults{FaultPhrase{"NVRM", CardKind::kGpu, "Xid"},
                                   FaultPhrase{"NVRM", CardKind::kGpu, "fallen off the bus"}};

using Handle = void*;
constexpr int kSuccess = 0;
constexpr int kTooSmall = 7;
constexpr int kNoSuchFunction = 13;

// NVIDIA's management library, loaded at first use. Any call may hang, and a handle keeps its GPU
// open, so only a helper may use it. What it cannot tell is unknown.
void* function(const std::string& name) {
  static void* const library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
  return library != nullptr ? dlsym(library, name.c_str()) : nullptr;
}

template <class... Arguments>
int call(const std::string& name, Arguments... arguments) {
  const auto target = reinterpret_cast<int (*)(Arguments...)>(function(name));
  return target != nullptr ? target(arguments...) : kNoSuchFunction;
}

struct PciInfo {
  std::array<char, 16> short_id;
  unsigned domain, bus, device, ids, subsystem;
  std::array<char, 32> id;
};

struct Gpu {
  Card card;
  Handle handle = nullptr;
};

Gpu open_gpu(unsigned number) {
  Gpu gpu{.card = {.vendor = &nvidia(), .driver = "nvidia"}};
  if (call("nvmlDeviceGetHandleByIndex_v2", number, &gpu.handle) != kSuccess) return {gpu.card};
  std::array<char, 97> uuid{};
  if (call("nvmlDeviceGetUUID", gpu.handle, uuid.data(), 96U) == kSuccess)
    gpu.card.uuid = safe_name(uuid.data());
  if (PciInfo pci{}; call("nvmlDeviceGetPciInfo_v3", gpu.handle, &pci) == kSuccess)
    gpu.card.address = pci_address(pci.domain, pci.bus, pci.device, 0);
  return gpu;
}

// NVML's own order can change at a reboot. A GPU whose address is unknown stays where it was.
std::vector<Gpu> open_gpus() {
  unsigned count = 0;
  if (call("nvmlInit_v2") != kSuccess || call("nvmlDeviceGetCount_v2", &count) != kSuccess)
    return {};
  std::vector<Gpu> gpus;
  std::multimap<std::string, Gpu> by_address;
  for (unsigned number = 0; number < count && number < limits::kMembers; ++number) {
    const Gpu& gpu = gpus.emplace_back(open_gpu(number));
    if (!gpu.card.address.empty()) by_address.emplace(gpu.card.address, gpu);
  }
  auto next = by_address.begin();
  for (std::size_t index = 0; index < gpus.size(); ++index) {
    if (!gpus[index].card.address.empty()) gpus[index] = (next++)->second;
    gpus[index].card.index = index;
  }
  return gpus;
}

// In bus order. One that is broken has an index and no more.
const std::vector<Gpu>& gpus() {
  static const std::vector<Gpu> all = open_gpus();
  return all;
}

template <class... Arguments>
int ask(const Card& card, const std::string& name, Arguments... arguments) {
  const bool is_open =
      card.index && *card.index < gpus().size() && gpus()[*card.index].handle != nullptr;
  return is_open ? call(name, gpus()[*card.index].handle, arguments...) : kNoSuchFunction;
}

// Some drivers write 32 bytes an entry where their header says 24, so there is always room for
// more, and the other functions that they have tell which it was.
std::optional<std::vector<Pid>> process_list(const Card& card, const std::string& stem) {
  const bool is_wide = function("nvmlDeviceGetConfComputeMemSizeInfo") != nullptr &&
                       function("nvmlDeviceGetRunningProcessDetailList") == nullptr;
  for (const auto& [suffix, words] : {std::pair{"_v3", is_wide ? 4U : 3U}, {"_v2", 3U}, {"", 2U}}) {
    if (function(stem + suffix) == nullptr) continue;
    for (unsigned room = 64; room <= 65'536; room *= 4) {
      std::vector<std::uint64_t> entries(std::size_t{room} * 8);
      unsigned count = room;
      const int result = ask(card, stem + suffix, &count, entries.data());
      if (result == kTooSmall) continue;
      if (result != kSuccess) break;
      std::vector<Pid> pids(std::min(count, room));
      for (std::size_t at = 0; at < pids.size(); ++at)
        std::memcpy(&pids[at], &entries[at * words], sizeof(Pid));
      return pids;
    }
    break;
  }
  return std::nullopt;
}

std::optional<double> joules(const Card& card) {
  unsigned long long millijoules = 0;
  if (ask(card, "nvmlDeviceGetTotalEnergyConsumption", &millijoules) != kSuccess)
    return std::nullopt;
  return static_cast<double>(millijoules) / 1e3;
}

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
    for (const Gpu& gpu : gpus()) {
      if (!is_meant_by(gpu.card, wanted)) continue;
      Card& card = found.emplace_back(gpu.card);
      card.nodes = wanted.nodes;
      if (unsigned minor = 0; ask(card, "nvmlDeviceGetMinorNumber", &minor) == kSuccess)
        card.nodes.push_back(hardware_path(concat("/dev/nvidia", minor)));
    }
    if (found.empty() && !wanted.address.empty()) found.emplace_back(wanted).index.reset();
    return found;
  }

  std::optional<Temperature> temperature(const Card& card) const override {
    struct {
      unsigned version = 12U | 1U << 24U;
      int sensor = 0;
      int degrees = 0;
    } reading;
    const bool is_read = ask(card, "nvmlDeviceGetTemperature", 0, &reading.degrees) == kSuccess ||
                         ask(card, "nvmlDeviceGetTemperatureV", &reading) == kSuccess;
    return is_read ? believable(std::int64_t{reading.degrees} * 1000) : std::nullopt;
  }
  std::optional<EnergyReading> energy(const Card& card) const override {
    return EnergyReading{EnergyReading::Unit::kJoules, joules(card),
                         concat("nvml ", card.name(), " ", card.uuid)};
  }
  std::optional<CardMemory> memory(const Card& card) const override {
    struct {
      unsigned long long total = 0, free = 0, used = 0;
    } reading;
    if (ask(card, "nvmlDeviceGetMemoryInfo", &reading) != kSuccess) return std::nullopt;
    return CardMemory{reading.used, reading.total};
  }
  std::optional<std::vector<Pid>> listed_clients(const Card& card) const override {
    auto pids = process_list(card, "nvmlDeviceGetComputeRunningProcesses");
    if (!pids) return std::nullopt;
    for (const char* other :
         {"nvmlDeviceGetGraphicsRunningProcesses", "nvmlDeviceGetMPSComputeRunningProcesses"}) {
      for (const Pid pid : process_list(card, other).value_or(std::vector<Pid>{})) {
        if (std::ranges::count(*pids, pid) == 0) pids->push_back(pid);
      }
    }
    return pids;
  }
};

}  // namespace

const Vendor& nvidia() {
  static constexpr Nvidia kNvidia;
  return kNvidia;
}

}  // namespace hold
