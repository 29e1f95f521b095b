#include "turn/environment.hpp"

#include "base/escape.hpp"
#include "os/file.hpp"
#include "os/system.hpp"
#include "settings/settings.hpp"
#include "turn/nesting.hpp"

namespace hold {
namespace {

constexpr std::string_view kTokenPrefix = "GPU_HOLD_TICKET=";

std::string_view name_in(std::string_view entry) {
  return entry.substr(0, entry.find('='));
}

std::string list_item(std::string_view path) {
  std::string item;
  for (const char c : percent_encode(path)) item += c == ':' ? "%3a" : std::string(1, c);
  return item;
}

void unset(Words& environment, std::string_view name) {
  std::erase_if(environment, [&](const std::string& entry) {
    return entry.size() > name.size() && entry[name.size()] == '=' && entry.starts_with(name);
  });
}

void set(Words& environment, std::string entry) {
  unset(environment, name_in(entry));
  environment.push_back(std::move(entry));
}

}  // namespace

Words environment_without_queue(const Request& request) {
  Words environment = os::environment();
  std::erase_if(environment, [&](const std::string& entry) {
    return is_queue_variable(name_in(entry), request.program == Program::kGpuHold);
  });
  // The payload may change its directory before it takes a hold of its own.
  for (const char* name : {"ONEBIT_HOLD_DIR", "HOLD_CONFIG", "HOLD_RUNTIME_DIR", "HOLD_SYSROOT"}) {
    const auto path = os::variable(name);
    if (path && !path->starts_with('/')) set(environment, concat(name, "=", os::absolute(*path)));
  }
  for (const std::string& assignment : request.assignments) set(environment, assignment);
  return environment;
}

Words environment_inside(const HeldText& hold, const Request& request) {
  const Identity& who = hold.who;
  const auto outer_tokens = os::variable(kOuterTokensVariable);
  Words environment = environment_without_queue(request);
  set(environment, "HOLD_ID=" + who.id);
  set(environment, "HOLD_DEVICES=" + who.device);
  set(environment, concat(kOuterTokensVariable, "=", outer_tokens ? *outer_tokens + ":" : "",
                          list_item(hold.token)));
  set(environment, "GPU_HOLD_LABEL=" + safe_name(who.label));
  set(environment, "GPU_HOLD_HELD_LABEL=" + who.label);
  set(environment, "GPU_HOLD_HELD_QUEUE=" + hold.queue);
  set(environment, "GPU_HOLD_HELD_TOKEN=" + hold.token);
  if (who.device == "npu") set(environment, concat("NPU_HOLD_TICKET=npu-hold pid ", who.pid));
  unset(environment, name_in(kTokenPrefix));
  return environment;
}

Words environment_of_cleanup(const HeldText& hold, const Request& request) {
  Words environment = os::environment();
  set(environment, "HOLD_ID=" + safe_name(hold.who.id));  // it may be from another account's file
  set(environment, "HOLD_DEVICES=" + request.paths.device);
  return environment;
}

std::string token_variable(const HeldText& hold) {
  return concat(kTokenPrefix, hold.token_line);
}

}  // namespace hold
