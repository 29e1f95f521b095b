#pragma once

#include <vector>

#include "claim/device_lock.hpp"
#include "format/announcement.hpp"

namespace hold {

// A keeper's word on which queue it watches: a locked file beside each device lock. It also keeps
// a second keeper out. The DeviceLock must outlive it.
class Announcement {
 public:
  struct Found {
    AnnouncementText text;
    Uid account;
  };

  static Result<Announcement> make(const Paths& paths, const DeviceLock& lock,
                                   const AnnouncementText& text);
  Announcement(Announcement&&) noexcept = default;
  ~Announcement();

  // Of live keepers only.
  static std::vector<Found> find(const Paths& paths);

  // The error for a second keeper.
  static Error refusal(const Paths& paths);

  void set_state(std::string state) const;

  // The runtime directory can be emptied at a logout.
  bool is_intact() const;

 private:
  struct Copy {
    const os::Dir* dir;
    os::File lock;  // whoever locks it is the keeper
    os::Draft text;
  };

  Announcement() = default;

  std::vector<Copy> copies_;
};

}  // namespace hold
