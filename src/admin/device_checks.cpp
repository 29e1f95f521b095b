#include "admin/finding.hpp"
#include "base/card_names.hpp"
#include "base/escape.hpp"
#include "base/size.hpp"
#include "device/monitor/kernel_log.hpp"
#include "device/monitor/thermometer.hpp"
#include "device/monitor/unowned_memory.hpp"
#include "device/vendors/nvml_checks.hpp"
#include "format/held.hpp"
#include "observe/occupancy.hpp"
#include "observe/outsiders.hpp"
#include "os/system.hpp"
#include "own/held_record.hpp"
#include "own/leftovers.hpp"
#include "own/token.hpp"
#include "state/pause.hpp"

namespace hold {
namespace {

void check_blocks(const Paths& paths, const Settings& settings, Findings& findings) {
  const std::string resume = "hold resume " + paths.device;
  for (const HeldRecord& record : HeldRecord::lost_in(paths)) {
    const Blocker left = left_by(record, paths);
    if (const auto* cleanup = left.as<CleanupFailed>()) {
      findings.push_back({"blocked", concat(paths.device, " is blocked ", why_blocked(*cleanup)),
                          resume + "  # or with --force, once you have checked the device"});
    } else if (const auto* lost = left.as<LostHold>(); lost != nullptr && lost->blocks()) {
      findings.push_back({"blocked",
                          concat(paths.device, " is blocked: the lost hold ",
                                 quoted_label(record.text.who.label), " has left processes"),
                          "sudo " + resume});
    }
  }
  for (const Pause& pause : Pause::all_of(paths)) {
    const Words& members = pause.share.members;
    findings.push_back(
        {"paused", concat(name_of_cards(paths.device, members), " was ", describe(pause)),
         may_lift(pause)
             ? command_to_lift(pause, paths.device)
             : concat("hold status ", paths.device, "  # that account or root can lift it"),
         false});
  }
  const auto token = FoundToken::look(paths, FoundToken::Rules::of(paths, settings.token_grace));
  if (token && token->state == FoundToken::State::kUnknown)
    findings.push_back(
        {"token",
         concat("whether the holder of ", paths.token, " is alive cannot be checked from here"),
         concat("rm ", shell_path(paths.token), "  # if it is dead")});
}

// Faults are recorded by default, so an unreadable kernel log gets a note even if no setting asks
// for the log.
void check_kernel_log(const Settings& settings, Findings& findings) {
  KernelClock clock;
  const auto log = KernelLog::since(now(), settings, clock);
  if (log) return;
  const bool exists = static_cast<bool>(os::info_of(hardware_path("/dev/kmsg")));
  const bool is_stand_in = exists && !hardware_path("").empty();
  const bool lacks_rights = exists && os::own_uid() != os::kRoot;
  findings.push_back(
      {"kernel log", log.error().message,
       lacks_rights
           ? concat("sudo usermod -aG systemd-journal ", os::own_account_name(),
                    "  # or: sudo sysctl kernel.dmesg_restrict=0")
           : "docker run --device /dev/kmsg --cap-add SYSLOG ...  # if this is a container",
       insists_on_kernel_log(settings) || is_stand_in});
}

void check_cards(const std::string& device, const Hardware& hardware, const CardReadings& cards,
                 Findings& findings) {
  const Cards real = hardware.is_pool() && hardware.kind == CardKind::kGpu
                         ? without_integrated(find_cards(CardKind::kGpu))
                         : Cards{};
  for (std::size_t at = 0; at < cards.size(); ++at) {
    const Card& card = cards[at].card;
    const std::string name = hardware.is_pool()
                                 ? name_of_cards(device, hardware.pool[at].share.members)
                                 : concat("the card ", card.name(), " of ", device);
    if (const auto& why = cards[at].lost)
      findings.push_back({"lost", concat(name, " is lost: ", *why),
                          "sudo dmesg | tail  # then reset the card, or restart the box"});
    if (!real.empty() && card.vendor != nullptr && card.vendor->is_integrated(card) &&
        std::ranges::count(real, card.address, &Card::address) == 0)
      findings.push_back({"integrated", concat(name, " is integrated graphics beside a real card"),
                          "hold config  # names the file; take it out of `members`"});
  }
}

void check_nvml(const Hardware& hardware, Findings& findings) {
  if (std::ranges::count(hardware.cards, &nvidia(), &Card::vendor) == 0) return;
  if (const auto why = why_nvml_fails(3s))
    findings.push_back({"driver", *why, "nvidia-smi  # works again once that is done"});
}

void check_card_memory(const CardReadings& cards, const Paths& paths, const Settings& settings,
                       Findings& findings) {
  for (const CardReading& card : cards) {
    if (!has_unexplained_memory(card, paths, settings)) continue;
    findings.push_back(
        {"memory",
         concat("card ", card.card.index.value_or(0), " of ", paths.device, " (", card.card.name(),
                ") has ", format_size(unowned_memory_of(card).value_or(Size{})),
                " of memory in use that no listed process owns"),
         "sudo fuser -v /dev/nvidia* /dev/kfd /dev/dri/*  # end what has it open, or reset it"});
  }
}

}  // namespace

void check_device(const Paths& paths, const Settings& settings, Findings& findings) {
  check_blocks(paths, settings, findings);
  const auto hardware = Hardware::of(paths.device, settings, 3s);
  if (!hardware)
    return findings.push_back({"members", hardware.error().message, "hold init --dry-run"});
  if (!hardware->missing.empty())
    findings.push_back({"members",
                        concat("this box lacks ", name_of_cards(paths.device, hardware->missing),
                               ", which the config lists"),
                        "hold init --dry-run"});
  if (const auto advice = hardware->advice_to_make_a_pool())
    findings.push_back(
        {"pool", concat(paths.device, " is not a pool, so ", *advice), "sudo hold init", false});
  if (hardware->kind) check_kernel_log(settings, findings);
  check_nvml(*hardware, findings);
  const CardReadings cards =
      read_cards(without_placeholder(hardware->cards, 3s), ReadFor::kUse, 3s);
  check_cards(paths.device, *hardware, cards, findings);
  check_card_memory(cards, paths, settings, findings);
  const auto outsiders = outsiders_on(cards, paths, settings);
  if (!outsiders || !std::ranges::all_of(cards, &CardReading::has_answered))
    return findings.push_back(
        {"driver",
         concat("the driver of ", paths.device, " does not answer", describe_silent_cards(cards)),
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
