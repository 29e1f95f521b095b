// Stands in for libnvidia-ml.so.1. GPU N is the directory $BOX/nvml/N, with a file for each
// reading. `broken` there makes it a lost GPU, and `hang` makes its readings hang. With WIDE it
// writes process entries of 32 bytes, as driver 535.54 does. nvml/slow makes its start slow.

#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>

namespace {

constexpr int kNotSupported = 3;
constexpr int kTooSmall = 7;
constexpr int kNoDriver = 9;
constexpr int kLost = 15;

std::string root() {
  const char* box = std::getenv("BOX");
  return std::string(box != nullptr ? box : "/nonexistent") + "/nvml/";
}

std::string file_of(const unsigned* gpu, const std::string& name) {
  return root() + std::to_string(*gpu) + "/" + name;
}

bool exists(const std::string& path) {
  return access(path.c_str(), F_OK) == 0;
}

template <class Value>
int read_value(const unsigned* gpu, const std::string& name, Value& value) {
  return std::ifstream(file_of(gpu, name)) >> value ? 0 : kNotSupported;
}

template <class Value>
int sense(const unsigned* gpu, const std::string& name, Value& value) {
  while (exists(file_of(gpu, "hang"))) pause();
  const int result = read_value(gpu, name, value);
  std::ofstream(file_of(gpu, name + ".read"), std::ios::app) << "read\n";
  return result;
}

}  // namespace

extern "C" {

int nvmlInit_v2() {
  std::ofstream(root() + "starts", std::ios::app) << getpid() << "\n";
  if (exists(root() + "slow")) usleep(1'100'000);
  return exists(root()) ? 0 : kNoDriver;
}

int nvmlDeviceGetCount_v2(unsigned* count) {
  for (*count = 0; exists(file_of(count, ""));) ++*count;
  return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned number, unsigned** gpu) {
  *gpu = new unsigned(number);
  return exists(file_of(*gpu, "broken")) ? kLost : 0;
}

int nvmlDeviceGetUUID(unsigned* gpu, char* buffer, unsigned size) {
  std::string uuid;
  const int result = read_value(gpu, "uuid", uuid);
  std::strncpy(buffer, uuid.c_str(), size);
  return result;
}

int nvmlDeviceGetPciInfo_v3(unsigned* gpu, unsigned* words) {
  std::memset(words, 0, 68);
  return read_value(gpu, "bus", words[5]);
}

int nvmlDeviceGetTemperature(unsigned* gpu, int /*sensor*/, unsigned* degrees) {
  return sense(gpu, "temperature", *degrees);
}

int nvmlDeviceGetTotalEnergyConsumption(unsigned* gpu, unsigned long long* millijoules) {
  return sense(gpu, "energy", *millijoules);
}

// Total, free and used.
int nvmlDeviceGetMemoryInfo(unsigned* gpu, unsigned long long* bytes) {
  bytes[0] = 16'000'000'000;
  const int result = sense(gpu, "memory", bytes[2]);
  bytes[1] = bytes[0] - bytes[2];
  return result;
}

#ifdef WIDE
constexpr std::size_t kEntryWords = 8;
int nvmlDeviceGetConfComputeMemSizeInfo() {
  return kNotSupported;
}
#else
constexpr std::size_t kEntryWords = 6;
#endif

int nvmlDeviceGetComputeRunningProcesses_v3(unsigned* gpu, unsigned* count,
                                            std::uint32_t* entries) {
  while (exists(file_of(gpu, "hang"))) pause();
  const unsigned room = *count;
  *count = 0;
  std::ifstream list(file_of(gpu, "processes"));
  for (std::uint32_t pid = 0; list >> pid; ++*count) {
    if (*count >= room) continue;
    std::memset(entries + *count * kEntryWords, 0xff, kEntryWords * 4);
    entries[*count * kEntryWords] = pid;
  }
  return *count > room ? kTooSmall : 0;
}
}
