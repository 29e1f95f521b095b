#include "admin/commands.hpp"
#include "admin/finding.hpp"
#include "base/escape.hpp"
#include "device/cards/sensor.hpp"
#include "format/json.hpp"
#include "observe/warnings.hpp"
#include "os/accounts.hpp"
#include "os/mark.hpp"
#include "os/system.hpp"
#include "own/held_record.hpp"
#include "settings/config.hpp"
#include "settings/devices.hpp"
#include "settings/settings.hpp"

namespace hold {
namespace {

Result<> examine(const std::string& device, const Config& config, Findings& findings) {
  const Paths paths = TRY(resolve_paths({device}));
  const Settings settings =
      TRY(resolve_settings({paths.device, device}, config)).for_the_whole_device();
  check_directories(paths, findings);
  check_one_queue(paths, settings, findings);
  check_scripts(paths, settings, findings);
  check_device(paths, settings, findings);
  check_members(paths, settings, findings);
  check_guard(paths, settings, findings);
  check_keepers(paths, config, findings);
  return {};
}

void check_classes(const Config& config, Findings& findings) {
  for (const PriorityClass& one : config.classes) {
    for (const std::string& name : one.accounts.value_or(Words{})) {
      const bool exists = name.starts_with('%')
                              ? os::find_group(name.substr(1)).has_value()
                              : parse_number<unsigned>(name) || os::Account::named(name);
      if (!exists)
        findings.push_back(
            {"class",
             concat("the class '", one.name, "' is for ", name, ", which this box does not know"),
             "hold config  # names the file to correct", false});
    }
  }
}

// Such work may have been paused when it was lost, and then stays so until somebody ends it.
void check_background_work(Findings& findings) {
  const auto paths = resolve_paths({kBackground});
  if (!paths) return;
  for (const HeldRecord& lost : HeldRecord::lost_in(*paths)) {
    findings.push_back({"background",
                        concat("the background work ", quoted_label(lost.text.who.label),
                               " was lost, and may have left processes"),
                        "hold background -- true  # as its account or as root; that ends them"});
  }
}

void check_sensor(Findings& findings) {
  const bool has_driver = has_nvidia_driver();
  const Result<bool>& nvml = find_nvml();
  if (!nvml) {
    findings.push_back(
        {"sensor", nvml.error().message, "./install.sh  # in a checkout", has_driver});
  } else if (!*nvml && has_driver) {
    findings.push_back(
        {"sensor", "NVML (libnvidia-ml.so.1) cannot be loaded, so NVIDIA's cards cannot be read",
         "nvidia-smi  # needs it too; a container gets it with --gpus", false});
  }
}

void check_system(Findings& findings) {
  if (const Result<> proc = os::require_own_proc(); !proc) {
    findings.push_back({"proc", proc.error().message, "sudo mount -t proc proc /proc"});
  } else {
    check_sensor(findings);  // hold-sensor is found through /proc
  }
  if (!os::can_set_mark())
    findings.push_back(
        {"mark", kNoMarkWarning,
         "grep -r locks /etc/security  # set it to unlimited there, or LimitLOCKS= in the unit"});
}

// Findings repeat because devices share directories, a record has two copies, and several problems
// may have the same fix.
Findings without_repeats(const Findings& findings) {
  Findings distinct;
  for (const Finding& finding : findings) {
    const auto same = std::ranges::find_if(distinct, [&](const Finding& known) {
      return known.text == finding.text || (known.check == "access" && known.fix == finding.fix);
    });
    if (same == distinct.end()) {
      distinct.push_back(finding);
    } else {
      same->is_problem = same->is_problem || finding.is_problem;
    }
  }
  return distinct;
}

}  // namespace

Result<Exit> run_doctor(const std::optional<std::string>& device, bool as_json) {
  Findings findings;
  auto loaded = Config::load();
  if (!loaded)
    findings.push_back({"config", loaded.error().message, "hold config  # once that is corrected"});
  const Config config = std::move(loaded).value_or({});
  for (const auto& [keeper, error] : config.keeper_errors)
    findings.push_back({"config", error.message, "hold config  # once that is corrected"});
  if (device) TRY(require_known_device(*device, config));
  const Words devices = device ? Words{*device} : known_devices(config);
  for (const std::string& one : devices) {
    if (const auto examined = examine(one, config, findings); !examined) {
      const bool is_shut_out = examined.failed_with(EACCES);
      findings.push_back({is_shut_out ? "access" : "config", examined.error().message,
                          is_shut_out ? "sudo chmod 2775 " + shell_path(fleet_directory())
                                      : "hold config " + one});
    }
  }
  check_shared_cards(devices, config, findings);
  check_background_work(findings);
  check_classes(config, findings);
  check_system(findings);
  findings = without_repeats(findings);
  const auto problems = std::ranges::count(findings, true, &Finding::is_problem);
  std::string text;
  Json list = Json::array();
  for (const Finding& finding : findings) {
    text += concat(finding.is_problem ? "problem: " : "note: ", printable(finding.text), "\n    ",
                   printable(finding.fix), "\n");
    list.push_back({{"check", finding.check},
                    {"problem", finding.is_problem},
                    {"text", finding.text},
                    {"mend", finding.fix}});
  }
  text += problems == 0 ? concat("all is well with ", join(devices, ", "), "\n")
                        : concat(problems, problems == 1 ? " problem\n" : " problems\n");
  TRY(os::print(as_json
                    ? json_line({{"v", kJsonVersion}, {"ok", problems == 0}, {"findings", list}})
                    : text));
  return Exit{problems == 0 ? 0 : 1};
}

}  // namespace hold
