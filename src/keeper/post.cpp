#include "keeper/post.hpp"

#include <algorithm>
#include "base/escape.hpp"
#include "os/system.hpp"
#include "turn/refusal.hpp"

namespace hold {

Result<std::unique_ptr<Post>> Post::take(const Request& request, Narrator& narrator, int news) {
  const Paths paths = TRY(resolve_paths(request.where));
  auto station = TRY(Station::open(paths, request.settings, narrator));
  const bool follows_fleet =
      paths.queue == queue_in_home(os::home_directory().value_or(""), paths.device);
  const AnnouncementText text{.pid = os::own_pid(),
                              .command = shell_words(recorded_command(request)),
                              .fleet = follows_fleet ? paths.fleet : "",
                              .queue = paths.queue,
                              .queue_inode = station->queue.dir().info().inode};
  Announcement announcement = TRY(Announcement::make(paths, station->lock, text));
  TRY(require_keepers_see(paths, request.settings));
  Lookout lookout(request, *station, text.pid, news);
  return std::make_unique<Post>(
      Post{request, std::move(station), std::move(announcement), std::move(lookout)});
}

bool Post::is_outdated() const {
  return station->has_moved(request.where) || !station->queue.dir().is_still_at_path() ||
         station->lock.should_be_reopened() ||
         (station->lock.is_intact() && !announcement.is_intact());
}

bool Post::is_blocked_by_a_stop() const {
  return std::ranges::any_of(HeldRecord::lost_in(station->paths), [](const HeldRecord& record) {
    return record.text.keeper && record.text.needs_cleanup();
  });
}

}  // namespace hold
