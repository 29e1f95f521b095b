#include "claim/pause.hpp"

#include "base/escape.hpp"
#include "base/limits.hpp"
#include "format/fields.hpp"
#include "os/system.hpp"

namespace hold {
namespace {

constexpr const char* kPauseName = "paused";
constexpr const char* kResumeName = "resumed";

std::string signed_note(std::string_view reason) {
  return concat(field("hold_format", kFormatVersion), field("by", os::caller_name()),
                field("reason", reason));
}

std::optional<Pause> note_in(const os::Dir& dir, const char* name) {
  const auto info = dir.info(name);
  if (!info || !info->is_regular()) return std::nullopt;
  const std::string text = dir.read(name, limits::kStateFile).value_or("");
  const Fields fields(text);
  return Pause{fields.text("by").value_or(os::account_name(info->owner)), info->modified,
               fields.text("reason").value_or("")};
}

std::optional<Pause> note_of(const Paths& paths, const char* name) {
  for (const std::string& path : paths.lock_directories()) {
    const auto dir = os::Dir::open(path);
    if (auto note = dir ? note_in(*dir, name) : std::nullopt) return note;
  }
  return std::nullopt;
}

std::string because(const std::string& reason) {
  return reason.empty() ? "" : ": " + shorten(reason, 400);
}

}  // namespace

std::optional<Pause> Pause::find(const Paths& paths) {
  return note_of(paths, kPauseName);
}

std::optional<Pause> Pause::find(const DeviceLock& lock) {
  for (const auto& site : lock.sites()) {
    if (auto pause = note_in(site.dir, kPauseName)) return pause;
  }
  return std::nullopt;
}

// A new reason replaces the old without a moment in which there is none.
Result<> Pause::begin(const DeviceLock& lock, std::string_view reason) {
  for (const auto& site : lock.sites()) {
    best_effort(site.dir.remove(kResumeName));
    const std::string draft = ".draft." + os::random_id();
    TRY(site.dir.replace(draft, signed_note(reason)));
    if (const auto old = site.dir.info(kPauseName); old && old->is_directory())
      TRY(site.dir.remove(kPauseName));
    TRY(site.dir.rename(draft, kPauseName));
  }
  return {};
}

// The note is there before any waiter can start, but a full disk must not keep the pause.
Result<> Pause::end(const DeviceLock& lock, std::string_view reason) {
  best_effort(lock.sites().back().dir.replace(kResumeName, signed_note(reason)));
  for (const auto& site : lock.sites()) TRY(site.dir.remove(kPauseName));
  return {};
}

std::optional<std::string> Pause::how_it_ended(const Paths& paths) {
  const auto note = note_of(paths, kResumeName);
  if (!note) return std::nullopt;
  return concat("resumed by ", shorten(note->by, 80), because(note->reason));
}

std::string Pause::describe() const {
  return concat("paused by ", shorten(by, 80), " ",
                roughly(std::max<Duration>(wall_now() - since, 0s)), " ago", because(reason));
}

}  // namespace hold
