#pragma once

#include <optional>
#include <string>

#include "base/text.hpp"
#include "base/time.hpp"
#include "base/units.hpp"
#include "os/file.hpp"

namespace hold {

// One stretch in which a keeper has its device.
struct ServingPeriod {
  std::optional<WallTime> started{};
  std::optional<WallTime> ready{};
  std::size_t requests_waited = 0;  // for it
  Duration longest_wait{};
};

// What changes while a keeper runs. It is for showing, and for the record.
struct KeeperFigures {
  std::size_t waiting = 0;  // requests at the door
  std::optional<WallTime> waiting_since{};
  std::size_t refused = 0;  // for having waited too long, or being too many
  Duration max_away = kForever;
  Duration min_serve{};
  bool is_queued = false;
  std::optional<WallTime> turn_ends{};  // at the latest
  std::optional<Duration> last_load{};
  std::size_t failures = 0;  // in a row
  bool is_failing = false;
  std::string last_failure{};
  ServingPeriod period{};  // the latest
};

// What a keeper says of itself beside each device lock, as percent-encoded fields. It is written
// over in place, so those that others decide by come first and keep their length.
struct AnnouncementText {
  static AnnouncementText parse(std::string_view text);
  std::string format() const;

  Pid pid{};
  std::string command;
  std::string fleet;  // if a queue appears in here the keeper moves to it; empty if it would not
  std::string queue;
  os::Inode queue_inode;
  std::string state{};
  std::string name{};     // none before 0.3.0
  Words members{};        // that it may take
  std::size_t count = 0;  // how many of those
  KeeperFigures figures{};
  std::string reloaded{};  // the id of the last request to reload
  std::string reload_error{};
  unsigned door_port = 0;
  std::string log{};  // of a keeper that was started with --detach
  // Of the program that it runs. A keeper from before these fields has none of them.
  std::string version{};
  std::string program{};
  os::Inode program_inode{};
  std::uint64_t pid_namespace = 0;
};

}  // namespace hold
