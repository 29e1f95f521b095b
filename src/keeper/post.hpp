#pragma once

#include "claim/announcement.hpp"
#include "keeper/lookout.hpp"

namespace hold {

// The files that the keeper has open and watches. It opens them anew when they move or vanish.
struct Post {
  static Result<std::unique_ptr<Post>> take(const Request& request, Narrator& narrator, int news);

  bool is_outdated() const;
  bool is_blocked_by_a_stop() const;

  const Request& request;
  std::unique_ptr<Station> station;
  Announcement announcement;
  Lookout lookout;
};

}  // namespace hold
