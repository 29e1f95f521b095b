#include "turn/environment.hpp"

#include "base/escape.hpp"
#include "claim/token.hpp"
#include "os/file.hpp"
#include "os/system.hpp"
#include "settings/settings.hpp"
#include "turn/lease.hpp"
#include "turn/nesting.hpp"

namespace hold {
namespace {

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

void add_hold(Words& environment, const HeldText& hold) {
  const Identity& who = hold.who;
  const std::string tokens = concat(kOuterTokensVariable, "=");
  const auto outer = std::ranges::find_if(
      environment, [&](const std::string& entry) { return entry.starts_with(tokens); });
  set(environment,
      concat(outer == environment.end() ? tokens : *outer + ":", list_item(hold.token)));
  set(environment, "HOLD_ID=" + who.id);
  set(environment, "HOLD_DEVICES=" + join(who.devices, ","));
  set(environment, "GPU_HOLD_LABEL=" + safe_name(who.label));
  set(environment, "GPU_HOLD_HELD_LABEL=" + who.label);
  set(environment, "GPU_HOLD_HELD_QUEUE=" + hold.queue);
  set(environment, "GPU_HOLD_HELD_TOKEN=" + hold.token);
  if (who.device == "npu") set(environment, concat("NPU_HOLD_TICKET=npu-hold pid ", who.pid));
  unset(environment, kTicketVariable);
}

std::string members_entry(std::string_view device, const Words& members) {
  return concat("HOLD_MEMBERS_", as_variable(device), "=", join(members, ","));
}

void add_claims(Words& environment, const HeldText& first, const Words& members,
                const Words& masks) {
  environment.push_back(concat(kTicketVariable, "=", first.token_line));
  if (!members.empty()) set(environment, "HOLD_MEMBERS=" + join(members, ","));
  for (const std::string& entry : masks)
    contains(entry, "=") ? set(environment, entry) : unset(environment, entry);
}

Words environment_of_cleanup(const HeldText& hold, const Request& request) {
  Words environment = os::environment();
  set(environment, "HOLD_ID=" + safe_name(hold.who.id));  // it may be from another account's file
  set(environment, "HOLD_DEVICES=" + request.paths.device);
  // Only as our own config spells them.
  Words members = hold.share.members;
  std::erase_if(members,
                [&](const std::string& id) { return !is_among(id, request.settings.members); });
  if (!hold.share.members.empty()) set(environment, "HOLD_MEMBERS=" + join(members, ","));
  return environment;
}

std::string badge_of_lease(const std::string& id) {
  return concat("HOLD_UNDER_", id, "=1");
}

void add_lease(Words& environment, const std::string& id) {
  const auto outer = os::variable(kLeaseVariable);
  set(environment, concat(kLeaseVariable, "=", outer ? *outer + ":" : "", id));
  environment.push_back(badge_of_lease(id));
}

}  // namespace hold
