#pragma once

#include <string>

#include "base/units.hpp"
#include "os/file.hpp"

namespace hold {

// What a keeper says of itself, in "keeper" beside each device lock, as percent-encoded fields:
// hold_format, pid, command, fleet, queue, queue_device, queue_inode. Before them stands `state`,
// padded with spaces so that it can be written over.
struct AnnouncementText {
  static AnnouncementText parse(std::string_view text);
  std::string format() const;

  std::string state_line() const;

  Pid pid{};
  std::string command;
  std::string fleet;  // if a queue appears in here the keeper moves to it; empty if it would not
  std::string queue;
  os::Inode queue_inode;
  std::string state{};
};

}  // namespace hold
