#include "device/nvml.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/escape.hpp"
#include "base/limits.hpp"
#include "device/vendor.hpp"

namespace hold::nvml {
namespace {

using Handle = void*;
constexpr int kSuccess = 0;
constexpr int kTooSmall = 7;
constexpr int kNoSuchFunction = 13;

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

}  // namespace

const Cards& cards() {
  static const Cards all = [] {
    Cards found;
    for (const Gpu& gpu : gpus()) found.push_back(gpu.card);
    return found;
  }();
  return all;
}

std::optional<Temperature> temperature(const Card& card) {
  struct {
    unsigned version = 12U | 1U << 24U;
    int sensor = 0;
    int degrees = 0;
  } reading;
  const bool is_read = ask(card, "nvmlDeviceGetTemperature", 0, &reading.degrees) == kSuccess ||
                       ask(card, "nvmlDeviceGetTemperatureV", &reading) == kSuccess;
  return is_read ? believable(std::int64_t{reading.degrees} * 1000) : std::nullopt;
}

std::optional<double> joules(const Card& card) {
  unsigned long long millijoules = 0;
  if (ask(card, "nvmlDeviceGetTotalEnergyConsumption", &millijoules) != kSuccess)
    return std::nullopt;
  return static_cast<double>(millijoules) / 1e3;
}

std::optional<std::vector<Pid>> processes(const Card& card) {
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

std::optional<unsigned> minor_number(const Card& card) {
  unsigned minor = 0;
  return ask(card, "nvmlDeviceGetMinorNumber", &minor) == kSuccess ? std::optional(minor)
                                                                   : std::nullopt;
}

}  // namespace hold::nvml
