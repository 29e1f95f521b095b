#include "claim/announcement.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "os/system.hpp"

namespace hold {
namespace {

constexpr const char* kTextName = "keeper";
constexpr const char* kKeeperLockName = "keeper.lock";

// The guardian of a keeper that was just killed keeps the lock until it has ended the server.
constexpr Duration kLockTimeout = 500ms;

}  // namespace

Error Announcement::refusal(const Paths& paths) {
  const auto others = Announcement::find(paths);
  const std::string who = others.empty() ? ""
                                         : concat(" (", os::account_name(others[0].account),
                                                  ", pid ", others[0].text.pid, ")");
  return {concat("REFUSED: ", paths.device, " already has a keeper", who, "; stop that one first")};
}

Result<Announcement> Announcement::make(const Paths& paths, const DeviceLock& lock,
                                        const AnnouncementText& text) {
  Announcement announcement;
  for (const auto& site : lock.sites()) {
    os::File lock = TRY(site.dir.open_common(kKeeperLockName, os::Dir::Writes::kNever));
    if (!TRY(os::lock_within(lock, os::kAllBytes, os::Lock::kExclusive, kLockTimeout))) {
      return refusal(paths);
    }
    os::Draft draft = TRY(os::Draft::create(site.dir));
    TRY(draft.file().write(text.format()));
    draft.file().stop_appending();
    TRY(os::try_lock(draft.file(), os::kAllBytes, os::Lock::kExclusive));
    TRY(site.dir.remove(kTextName));
    TRY(draft.publish(kTextName));
    announcement.copies_.push_back({&site.dir, std::move(lock), std::move(draft)});
  }
  return announcement;
}

Announcement::~Announcement() {
  // One that stays is unlocked, and so says nothing.
  for (const Copy& copy : copies_)
    best_effort(copy.dir->remove(kTextName, copy.text.file().inode()));
}

std::vector<Announcement::Found> Announcement::find(const Paths& paths) {
  std::vector<Found> found;
  for (const std::string& path : paths.lock_directories()) {
    if (!os::info_of(path_in(path, kTextName))) continue;
    const auto dir = os::Dir::open(path);
    const auto file = dir ? dir->open_to_read(kTextName) : dir.error();
    if (!file || !os::would_block(*file, os::kAllBytes, os::Lock::kShared)) continue;
    found.push_back(
        {AnnouncementText::parse(file->read(limits::kStateFile).value_or("")), file->info().owner});
  }
  return found;
}

// It is only for showing.
void Announcement::set_state(std::string state) const {
  AnnouncementText text;
  text.state = std::move(state);
  for (const Copy& copy : copies_) best_effort(copy.text.file().write_at(0, text.state_line()));
}

bool Announcement::is_intact() const {
  return std::ranges::all_of(copies_, [](const Copy& copy) {
    return copy.lock.info().links > 0 && copy.text.file().info().links > 0;
  });
}

}  // namespace hold
