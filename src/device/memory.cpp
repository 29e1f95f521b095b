#include "device/memory.hpp"

#include <string_view>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "device/card.hpp"
#include "os/file.hpp"
#include "os/mounts.hpp"
#include "os/system.hpp"

namespace hold {
namespace {

std::string meminfo_path(const Settings& settings) {
  if (settings.meminfo_file) return *settings.meminfo_file;
  const std::string path = hardware_path("/proc/meminfo");
  return os::info_of(path) ? path : "/proc/meminfo";
}

std::optional<std::uint64_t> meminfo_bytes(const std::string& path, std::string_view key) {
  const std::string text = os::read_file(path, 16 * limits::kKiB).value_or("");
  const std::string_view value = value_after(text, key).value_or("");
  const std::string_view digits = leading_digits(value);
  const std::string_view unit = trim(value.substr(digits.size()));
  const auto count = parse_number<std::uint64_t>(digits);
  if (!count || *count >> 50U != 0 || (!unit.empty() && unit != "kB")) return std::nullopt;
  return *count * limits::kKiB;
}

// Pages that were just freed wait on a list for each CPU, which MemAvailable leaves out.
std::uint64_t parked_bytes(const std::string& zoneinfo) {
  constexpr std::string_view kKey = "count:";
  const std::string text = os::read_file(zoneinfo, 16 * limits::kMiB).value_or("");
  std::uint64_t pages = 0;
  for (const std::string_view line : split(text, '\n')) {
    if (trim(line).starts_with(kKey))
      pages += parse_number<std::uint32_t>(trim(trim(line).substr(kKey.size()))).value_or(0);
  }
  return pages * os::page_size();
}

}  // namespace

std::optional<Size> total_memory(const Settings& settings) {
  const auto bytes = meminfo_bytes(meminfo_path(settings), "MemTotal:");
  return bytes ? std::optional(Size{*bytes}) : std::nullopt;
}

// zoneinfo is long on a large box, so it is read only when it matters.
std::optional<Size> available_memory(const Settings& settings, Size enough) {
  const std::string path = meminfo_path(settings);
  if (settings.meminfo_file && !os::require_answer(path)) return std::nullopt;
  const auto bytes = meminfo_bytes(path, "MemAvailable:");
  if (!bytes) return std::nullopt;
  if (Size{*bytes} >= enough || settings.meminfo_file) return Size{*bytes};
  return Size{*bytes + parked_bytes(path_in(parent_of(path), "zoneinfo"))};
}

std::string memory_complaint(const Settings& settings) {
  return concat("MemAvailable cannot be read from ", meminfo_path(settings),
                ", so memory keeps nothing back");
}

}  // namespace hold
