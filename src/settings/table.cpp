#include "settings/table.hpp"

#include <algorithm>
#include <array>

namespace hold {
namespace {

constexpr ByDevice both_scripts(const char* variable) {
  return {variable, variable, ""};
}

constexpr ByDevice gpu_script(const char* variable) {
  return {variable, "", ""};
}

// Three values in braces are for the GPU, the NPU and any other device. `profile` comes first
// because the defaults of the rest depend on it.
constexpr std::array kTable{
    Setting{.key = "profile",
            .scope = Scope::kTop,
            .field = &Settings::profile,
            .plain = "plain",
            .fleet = "fleet",
            .help = "The set of defaults: plain or fleet"},
    Setting{.key = "keeper_homes",
            .scope = Scope::kTop,
            .field = &Settings::keeper_homes,
            .plain = "",
            .help = "Other homes in which npu-serve-keeper or a token may be"},
    Setting{.key = "record_command",
            .scope = Scope::kTop,
            .field = &Settings::record_command,
            .plain = "true",
            .help = "Whether tickets and history show a command's arguments"},

    Setting{.key = "time",
            .flag = "-t,--time",
            .scope = Scope::kDevice,
            .field = LimitField{&Settings::time, 1min, true},
            .plain = "none",
            .fleet = ByDevice{"14m", "20m", "20m"},
            .script_variable = {"GPU_HOLD_MINUTES", "NPU_HOLD_MINUTES", ""},
            .help = "Limit on the hold; a bare number is minutes, 0 is none"},
    Setting{.key = "wait",
            .flag = "-w,--wait",
            .scope = Scope::kDevice,
            .field = LimitField{&Settings::wait, 1s},
            .plain = "none",
            .fleet = ByDevice{"90m", "2h", "2h"},
            .script_variable = {"GPU_HOLD_WAIT", "NPU_HOLD_WAIT", ""},
            .help = "Limit on the wait; a bare number is seconds"},
    Setting{.key = "grace",
            .flag = "--grace",
            .scope = Scope::kDeviceOrKeeper,
            .field = LimitField{&Settings::grace},
            .plain = "10s",
            .script_variable = both_scripts("GPU_HOLD_KILL_GRACE"),
            .help = "Time from TERM to KILL"},
    Setting{.key = "with_parent",
            .flag = "--with-parent",
            .scope = Scope::kDevice,
            .field = &Settings::with_parent,
            .plain = "false",
            .help = "End the hold when the calling process dies"},
    Setting{.key = "spare",
            .flag = "--spare",
            .scope = Scope::kDevice,
            .field = ProgramsField{&Settings::spare},
            .plain = "",
            .help = "A program that may be left running; may be repeated"},
    Setting{.key = "cleanup",
            .scope = Scope::kDevice,
            .field = CommandField{&Settings::cleanup},
            .plain = "none",
            .help = "A shell command to run after every hold; failure blocks the device"},
    Setting{.key = "cleanup_time",
            .scope = Scope::kDevice,
            .field = LimitField{&Settings::cleanup_time, std::nullopt, true},
            .plain = "60s",
            .help = "Limit on one run of that command"},
    Setting{.key = "survive_wait",
            .scope = Scope::kDevice,
            .field = LimitField{&Settings::survive_wait},
            .plain = "60s",
            .script_variable = both_scripts("GPU_HOLD_SURVIVE_WAIT"),
            .help = "How long to wait after KILL before leaving that to the next holder"},
    Setting{.key = "token_grace",
            .scope = Scope::kDevice,
            .field = LimitField{&Settings::token_grace},
            .plain = "5s",
            .script_variable = both_scripts("GPU_HOLD_TOKEN_GRACE"),
            .help = "Age at which a token that names no pid is dropped"},

    Setting{.key = "start_below",
            .scope = Scope::kDevice,
            .field = &Settings::start_below,
            .plain = {"none", "90", "none"},
            .fleet = ByDevice{"75", "90", "none"},
            .script_variable = gpu_script("GPU_HOLD_TCTL_START"),
            .help = "No start at or above this many degrees Celsius"},
    Setting{.key = "temperature_file",
            .scope = Scope::kDevice,
            .field = &Settings::temperature_file,
            .plain = "none",
            .script_variable = both_scripts("GPU_HOLD_TCTL_FILE"),
            .help = "A file of millidegrees to read in place of the sensor"},
    Setting{.key = "thermal_flag",
            .scope = Scope::kDevice,
            .field = &Settings::thermal_flag,
            .plain = "none",
            .fleet = ByDevice{"~/THERMAL-HOLD", "none", "none"},
            .script_variable = gpu_script("GPU_HOLD_THERMAL_FLAG"),
            .help = "No start while the pid on this file's first line lives"},
    Setting{.key = "ignore_thermal_flag",
            .scope = Scope::kDevice,
            .field = &Settings::ignore_thermal_flag,
            .plain = "false",
            .script_variable = gpu_script("GPU_HOLD_IGNORE_THERMAL_HOLD"),
            .help = "Start although the thermal flag is up"},
    Setting{.key = "release_wait",
            .scope = Scope::kDevice,
            .field = PauseField{&Settings::release_wait},
            .plain = "0",
            .fleet = ByDevice{"3m", "0", "0"},
            .script_variable = gpu_script("GPU_HOLD_RELEASE_WAIT"),
            .help = "Pause before the same label may hold again"},
    Setting{.key = "cooldown",
            .scope = Scope::kDevice,
            .field = PauseField{&Settings::cooldown},
            .plain = "0",
            .fleet = ByDevice{"3m", "0", "0"},
            .script_variable = gpu_script("GPU_HOLD_COOLDOWN"),
            .help = "Pause for everyone after a hold that ended hot"},
    Setting{.key = "cooldown_at",
            .scope = Scope::kDevice,
            .field = &Settings::cooldown_at,
            .plain = "85",
            .script_variable = gpu_script("GPU_HOLD_COOLDOWN_TCTL"),
            .help = "Degrees Celsius at release that count as hot"},

    Setting{.key = "linger",
            .flag = "--linger",
            .scope = Scope::kKeeper,
            .field = PauseField{&Settings::linger},
            .plain = "2s",
            .help = "How long the queue must be empty before the server starts"},
};

}  // namespace

std::span<const Setting> settings_table() {
  return kTable;
}

const Setting* find_setting(std::string_view key) {
  const auto* found = std::ranges::find(kTable, key, &Setting::key);
  return found == kTable.end() ? nullptr : found;
}

}  // namespace hold
