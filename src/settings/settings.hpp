#pragma once

#include <map>
#include <string>

#include "settings/config.hpp"
#include "settings/table.hpp"

namespace hold {

struct SettingsQuery {
  std::string device;
  // Whose script's variables apply. It is "gpu" for the NPU when the npu-hold script runs gpu-hold.
  std::string asked_as;
  Profile first_profile = Profile::kPlain;
  std::optional<std::string> keeper{};              // for a keeper, the NAME of its [keeper.NAME]
  std::map<std::string_view, std::string> flags{};  // by key; a list has newlines between its parts
};

using Origins = std::map<std::string_view, std::string>;  // by key

// A flag beats a variable, a variable the config file, and the config file the profile.
Result<Settings> resolve_settings(const SettingsQuery& query, const Config& config,
                                  Origins* origins = nullptr);

// Whether a variable steers one hold's queueing, and so must not reach a hold that its payload
// takes. The name gpu-hold passes the script's own on, as the script does.
bool is_queue_variable(std::string_view name, bool as_gpu_hold);

}  // namespace hold
