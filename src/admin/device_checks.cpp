#include "admin/finding.hpp"
#include "base/escape.hpp"
#include "claim/held_record.hpp"
#include "claim/leftovers.hpp"
#include "claim/pause.hpp"
#include "claim/token.hpp"
#include "device/kernel_log.hpp"
#include "device/thermometer.hpp"
#include "format/held.hpp"
#include "observe/occupancy.hpp"
#include "observe/outsiders.hpp"
#include "os/system.hpp"

namespace hold {
namespace {

void check_blocks(const Paths& paths, const Settings& settings, Findings& findings) {
  const std::string resume = "hold resume " + paths.device;
  for (const HeldRecord& record : HeldRecord::lost_in(paths)) {
    const Blocker left = left_by(record, paths);
    if (const auto* cleanup = left.as<CleanupFailed>()) {
      findings.push_back({"blocked", concat(paths.device, " is blocked ", why_blocked(*cleanup)),
                          resume + "  # or with --force, once you have checked the device"});
    } else if (left.as<LostHold>()->blocks()) {
      findings.push_back({"blocked",
                          concat(paths.device, " is blocked: the lost hold ",
                                 quoted_label(record.text.who.label), " has left processes"),
                          "sudo " + resume});
    }
  }
  if (const auto pause = Pause::find(paths))
    findings.push_back({"paused", concat(paths.device, " was ", describe(*pause)), resume, false});
  const auto token = FoundToken::look(paths, FoundToken::Rules::of(paths, settings));
  if (token && token->state == FoundToken::State::kUnknown)
    findings.push_back(
        {"token", concat("whether the holder of ", paths.token, " lives cannot be told from here"),
         concat("rm ", shell_words(Words{paths.token}), "  # if it does not")});
}

// Under the scripts' names it is always read, so even an unasked-for one is worth a note.
void check_kernel_log(const Settings& settings, Findings& findings) {
  const auto log = KernelLog::since(now(), settings);
  if (log) return;
  const bool is_stand_in = !hardware_path("").empty() && os::info_of(hardware_path("/dev/kmsg"));
  const bool lacks_rights = os::own_uid() != os::kRoot && os::info_of(hardware_path("/dev/kmsg"));
  findings.push_back(
      {"kernel log", log.error().message,
       lacks_rights
           ? concat("sudo usermod -aG systemd-journal ", os::own_account_name(),
                    "  # or: sudo sysctl kernel.dmesg_restrict=0")
           : "docker run --device /dev/kmsg --cap-add SYSLOG ...  # if this is a container",
       settings.on_fault != "ignore" || settings.fault_window > 0s || is_stand_in});
}

}  // namespace

void check_device(const Paths& paths, const Settings& settings, Findings& findings) {
  check_blocks(paths, settings, findings);
  const auto hardware = Hardware::of(paths.device, settings, 3s);
  if (!hardware)
    return findings.push_back({"members", hardware.error().message, "hold init --dry-run"});
  if (!hardware->missing.empty())
    findings.push_back(
        {"members",
         concat("this box lacks the members ", join(hardware->missing, ", "), " of ", paths.device),
         "hold init --dry-run"});
  if (hardware->kind) check_kernel_log(settings, findings);
  const auto outsiders = find_outsiders(paths, settings, hardware->cards);
  if (!outsiders)
    return findings.push_back({"driver", concat("the driver of ", paths.device, " does not answer"),
                               "sudo dmesg | tail"});
  for (const CardUser& user : *outsiders) {
    findings.push_back({"outsider",
                        concat(paths.device, " is in use without a ticket by ", describe(user)),
                        concat("hold ", paths.device,
                               " -- COMMAND  # run it so, or list it in ignore_outsiders")});
  }
  if (!settings.start_below && !settings.abort_at) return;
  for (Thermometer& sensor : Thermometer(paths.device, settings, hardware->cards).parts()) {
    if (const auto complaint = sensor.read() ? std::nullopt : sensor.complaint())
      findings.push_back({"sensor", *complaint,
                          "grep . /sys/class/hwmon/*/name  # then set temperature_file, or take "
                          "the card out of members"});
  }
}

}  // namespace hold
