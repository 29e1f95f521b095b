#pragma once

#include <optional>
#include <string>

#include "turn/place.hpp"
#include "turn/turn.hpp"

namespace hold {

// The keeper's view of the queue. Its place is last: it has the device only while no ticket wants
// it.
class Lookout final : public Place {
 public:
  // The guardian writes kStarted and kUp to `news`.
  Lookout(const Request& request, const Station& station, Pid keeper, int news);
  static constexpr std::string_view kStarted = "s";
  static constexpr std::string_view kUp = "u";

  // A pause, or a ticket that wants the device. A gated one does, since the heat that keeps it
  // back may be the server's; a stopped one does not, nor one that could not start anyway.
  std::optional<std::string> wanted_by();
  // Whether a name has come or gone since the last call. In a pool, where that happens all the
  // time, whether others have the members that we need.
  bool has_changed();
  // No event tells of a ticket's owner dying or being continued.
  Duration next_look_in() const;

  Result<std::optional<Ending::Cause>> check() override;
  void holding() override { os::write_all(news_, kStarted); }
  void service_is_up() override { os::write_all(news_, kUp); }
  bool must_yield() override;

 private:
  const Request& request_;
  const Station& station_;
  Pid keeper_;
  int news_;
  os::Fd queue_changes_;
  os::Fd fleet_changes_;
  WallTime last_change_;
  std::string witness_;  // the ticket that wanted it last time; asking it again saves a listing
  bool saw_tickets_ = false;
};

}  // namespace hold
