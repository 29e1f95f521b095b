#include "base/escape.hpp"
#include "format/json.hpp"
#include "os/system.hpp"
#include "report/columns.hpp"
#include "report/status.hpp"

namespace hold {
namespace {

using State = DeviceStatus::State;

constexpr std::size_t kWidestCell = 60;

const char* name_of(State state) {
  switch (state) {
    case State::kHeld:
      return "held";
    case State::kKept:
      return "kept";
    case State::kBlocked:
      return "blocked";
    case State::kFree:
      break;
  }
  return "free";
}

std::string keeper_state(const DeviceStatus& device) {
  const std::string& state = device.keeper->text.state;
  return state.empty() ? "waiting" : shorten(state, kWidestCell);
}

std::string pid_text(std::optional<Pid> pid) {
  return pid ? concat(*pid) : "?";
}

std::string age_text(WallTime since) {
  return roughly(std::max<Duration>(wall_now() - since, 0s));
}

std::vector<Words> rows_of(const DeviceStatus& device) {
  std::vector<Words> rows;
  if (const auto& holder = device.holder) {
    rows.push_back({holder->is_keeper ? "keeper" : "holder", shorten(holder->label, kWidestCell),
                    os::account_name(holder->account), pid_text(holder->pid),
                    age_text(holder->since), shorten(holder->command.value_or(""), kWidestCell)});
  }
  std::size_t position = 0;
  for (const Waiter& waiter : device.waiters) {
    rows.push_back({concat(++position), shorten(waiter.label, kWidestCell), waiter.user,
                    pid_text(waiter.pid), age_text(waiter.since),
                    shorten(waiter.command, kWidestCell), waiter.reason});
  }
  if (!rows.empty())
    rows.insert(rows.begin(), {"", "LABEL", "USER", "PID", "FOR", "COMMAND",
                               device.waiters.empty() ? "" : "WHY"});
  return rows;
}

Json holder_json(const Holder& holder) {
  return {{"id", json_of(holder.id)},
          {"label", holder.label},
          {"pid", json_of(holder.pid)},
          {"user", os::account_name(holder.account)},
          {"command", json_of(holder.command)},
          {"since", json_of(holder.since)},
          {"members", Json::array()}};
}

Json waiter_json(const Waiter& waiter, std::size_t position) {
  return {{"id", json_of(waiter.id)}, {"label", waiter.label},     {"pid", json_of(waiter.pid)},
          {"user", waiter.user},      {"command", waiter.command}, {"since", json_of(waiter.since)},
          {"position", position},     {"reason", waiter.reason},   {"eta_s", nullptr}};
}

Json keeper_json(const DeviceStatus& device) {
  if (!device.keeper) return nullptr;
  const auto& [text, account] = *device.keeper;
  return {{"pid", text.pid},
          {"user", os::account_name(account)},
          {"command", text.command},
          {"queue", text.queue},
          {"state", keeper_state(device)}};
}

Json device_json(const DeviceStatus& device) {
  Json holders = Json::array();
  if (device.holder) holders.push_back(holder_json(*device.holder));
  Json waiters = Json::array();
  for (const Waiter& waiter : device.waiters)
    waiters.push_back(waiter_json(waiter, waiters.size() + 1));
  return {{"name", device.paths.device},    {"queue", device.paths.queue},
          {"token", device.paths.token},    {"shared", device.paths.shared},
          {"state", name_of(device.state)}, {"reason", json_of(device.reason)},
          {"holders", std::move(holders)},  {"waiters", std::move(waiters)},
          {"keeper", keeper_json(device)}};
}

}  // namespace

std::string status_text(const std::vector<DeviceStatus>& devices) {
  std::string text;
  for (const DeviceStatus& device : devices) {
    std::string line = concat(device.paths.device, ": ", name_of(device.state));
    if (!device.waiters.empty()) line += concat(", ", device.waiters.size(), " waiting");
    if (device.keeper)
      line += concat(", keeper (pid ", device.keeper->text.pid, ") ", keeper_state(device));
    if (device.reason) line += concat(" (", *device.reason, ")");
    text += concat(printable(line), "\n", columns(rows_of(device), "  "));
  }
  return text;
}

std::string status_json(const std::vector<DeviceStatus>& devices) {
  Json list = Json::array();
  for (const DeviceStatus& device : devices) list.push_back(device_json(device));
  return json_line({{"v", kJsonVersion}, {"devices", std::move(list)}});
}

}  // namespace hold
