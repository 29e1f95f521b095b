#pragma once

#include "keeper/keeper_files.hpp"

// A reload is asked for by a file in the queue, and answered in the keeper's announcement.
namespace hold {

std::optional<Announcement::Found> running_keeper(const Paths& paths, const std::string& name);
// Refuses unless we are the keeper's account or root.
Result<> require_own_keeper(const Announcement::Found& keeper, std::string_view verb);

// Asks the running keeper, and waits for its answer.
Result<> ask_to_reload(const Paths& paths, const std::string& name);

// The id of a request by our own account or root. It removes the request.
std::optional<std::string> take_reload_request(const KeeperFiles& device);

// Refuses what only a restart of the keeper can change.
Result<> require_reloadable(const Requests& running, const Requests& next);
// False if only the keeper's own rules and its door's differ.
bool needs_new_server(const Requests& running, const Requests& next);

}  // namespace hold
