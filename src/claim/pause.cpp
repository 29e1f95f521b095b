#include "claim/pause.hpp"

#include "base/escape.hpp"
#include "base/limits.hpp"
#include "format/fields.hpp"
#include "os/system.hpp"

namespace hold {
namespace {

constexpr const char* kPauseName = "paused";

std::optional<Pause> pause_in(const os::Dir& dir) {
  const auto info = dir.info(kPauseName);
  if (!info || !info->is_regular()) return std::nullopt;
  const std::string text = dir.read(kPauseName, limits::kStateFile).value_or("");
  const Fields fields(text);
  return Pause{fields.text("by").value_or(os::account_name(info->owner)), info->modified,
               fields.text("reason").value_or("")};
}

}  // namespace

std::optional<Pause> Pause::find(const Paths& paths) {
  for (const std::string& path : paths.lock_directories()) {
    const auto dir = os::Dir::open(path);
    if (auto pause = dir ? pause_in(*dir) : std::nullopt) return pause;
  }
  return std::nullopt;
}

std::optional<Pause> Pause::find(const DeviceLock& lock) {
  for (const auto& site : lock.sites()) {
    if (auto pause = pause_in(site.dir)) return pause;
  }
  return std::nullopt;
}

// A new reason replaces the old without a moment in which there is none.
Result<> Pause::begin(const DeviceLock& lock, std::string_view reason) {
  const std::string text = concat(field("hold_format", kFormatVersion),
                                  field("by", os::caller_name()), field("reason", reason));
  for (const auto& site : lock.sites()) {
    const std::string draft = ".draft." + os::random_id();
    TRY(site.dir.replace(draft, text));
    if (const auto old = site.dir.info(kPauseName); old && old->is_directory())
      TRY(site.dir.remove(kPauseName));
    TRY(site.dir.rename(draft, kPauseName));
  }
  return {};
}

Result<> Pause::end(const DeviceLock& lock) {
  for (const auto& site : lock.sites()) TRY(site.dir.remove(kPauseName));
  return {};
}

std::string Pause::describe() const {
  return concat("paused by ", shorten(by, 80), " ",
                roughly(std::max<Duration>(wall_now() - since, 0s)), " ago",
                reason.empty() ? "" : ": " + shorten(reason, 400));
}

}  // namespace hold
