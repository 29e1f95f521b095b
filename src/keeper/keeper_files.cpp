#include "keeper/keeper_files.hpp"

#include <algorithm>
#include "base/escape.hpp"
#include "observe/keeper_check.hpp"
#include "os/system.hpp"

namespace hold {

Result<std::unique_ptr<KeeperFiles>> KeeperFiles::open(const Request& request, ProgressLog& log) {
  const Paths paths = TRY(resolve_paths(request.where));
  auto files = TRY(DeviceFiles::open(paths, request.settings, log));
  const bool follows_fleet =
      paths.queue == queue_in_home(os::home_directory().value_or(""), paths.device);
  const AnnouncementText text{.pid = os::own_pid(),
                              .command = shell_words(recorded_command(request)),
                              .fleet = follows_fleet ? paths.fleet : "",
                              .queue = paths.queue,
                              .queue_inode = files->queue.dir().info().inode};
  Announcement announcement = TRY(Announcement::make(paths, files->lock, text));
  TRY(require_keepers_see(paths, request.settings));
  QueueWatcher watcher(request, *files);
  return std::make_unique<KeeperFiles>(
      KeeperFiles{request, std::move(files), std::move(announcement), std::move(watcher)});
}

bool KeeperFiles::is_outdated() const {
  return files->has_moved(request.where) || !files->queue.dir().is_still_at_path() ||
         files->lock.should_be_reopened() || (files->lock.is_intact() && !announcement.is_intact());
}

bool KeeperFiles::is_blocked_by_a_stop() const {
  return std::ranges::any_of(HeldRecord::lost_in(files->paths), [](const HeldRecord& record) {
    return record.text.keeper && record.text.needs_cleanup();
  });
}

}  // namespace hold
