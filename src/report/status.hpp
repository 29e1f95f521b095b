#pragma once

#include <optional>
#include <string>
#include <vector>

#include "claim/announcement.hpp"
#include "claim/holder.hpp"
#include "settings/table.hpp"

namespace hold {

struct Waiter {
  std::optional<std::string> id;  // a script's ticket has none
  std::string label;
  std::optional<Pid> pid;
  std::string user;
  std::string command;
  WallTime since;
  std::string reason;
};

// One device as it is now. Looking takes no lock and writes nothing.
struct DeviceStatus {
  enum class State { kFree, kHeld, kKept, kBlocked };

  static Result<DeviceStatus> look(const Paths& paths, const Settings& settings);

  Paths paths;
  State state = State::kFree;
  std::optional<std::string> reason{};
  std::optional<Holder> holder{};
  std::vector<Waiter> waiters{};
  std::optional<Announcement::Found> keeper{};
};

std::string status_text(const std::vector<DeviceStatus>& devices);
std::string status_json(const std::vector<DeviceStatus>& devices);

}  // namespace hold
