#include "admin/finding.hpp"
#include "admin/guard_policy.hpp"
#include "admin/guard_setup.hpp"
#include "enforce/guard_answer.hpp"
#include "os/guard_socket.hpp"
#include "os/helper.hpp"
#include "os/system.hpp"

namespace hold {
namespace {

constexpr const char* kSetUp = "sudo hold init --enforce";

void check_absent_guard(const Error& error, Findings& findings) {
  if (const Result<> kernel = os::require_cgroups_and_bpf(); !kernel)
    findings.push_back(
        {"guard", kernel.error().message, "hold config  # or set enforce = \"off\""});
  if (const Result<std::string> program = guard_program(); !program) {
    findings.push_back({"guard", program.error().message, "sudo ./install.sh"});
  } else if (error.code == ETIMEDOUT) {
    findings.push_back({"guard", error.message, "sudo systemctl restart hold-guard"});
  } else {
    findings.push_back(
        {"guard", error.message, concat(kSetUp, "  # without systemd: sudo hold-guard")});
  }
}

void check_next_boot(Findings& findings) {
  for (const char* unit : {"hold-guard.socket", "hold-guard.service"}) {
    const auto state = os::Helper::output_of({"systemctl", "is-enabled", unit}, 5s);
    if (state != Words{"enabled"})
      findings.push_back({"guard",
                          concat(unit, " is not enabled, so it is missing after the next boot"),
                          kSetUp, os::has_systemd()});
  }
}

void check_mode(const std::string& device, const Settings& settings, const GuardAnswer& answer,
                Findings& findings) {
  if (answer.mode == settings.enforce) return;
  const bool is_lifted = answer.pid == Pid{};
  findings.push_back(
      {"guard",
       is_lifted ? answer.why_off
                 : concat("enforce is \"", settings.enforce, "\" for ", device, " here, and \"",
                          answer.mode, "\" in the config that hold-guard reads"),
       is_lifted ? "sudo hold-guard on"
                 : concat("hold config ", device, "  # and see /etc/hold.toml")});
}

void check_nodes(const std::string& device, const Settings& settings, const GuardAnswer& answer,
                 Findings& findings) {
  for (const auto& [share, nodes] : nodes_by_member(device, settings).value_or({})) {
    const std::string what =
        settings.members.empty() ? device : concat("member ", share.members[0], " of ", device);
    if (nodes.empty()) {
      findings.push_back({"guard", concat("no node of ", what, " is known, so nothing guards it"),
                          "ls -l /dev/dri/by-path /dev/accel  # list its PCI address in `members`",
                          !settings.members.empty()});
    } else if (!std::ranges::all_of(
                   nodes, [&](std::uint32_t node) { return answer.nodes.contains(node); })) {
      findings.push_back({"guard", concat("hold-guard does not guard ", what),
                          "sudo systemctl restart hold-guard"});
    }
  }
}

}  // namespace

void check_guard(const Paths& paths, const Settings& settings, Findings& findings) {
  if (settings.enforce == "off" && !os::has_guard_socket()) return;
  const auto answer = GuardAnswer::to("status " + paths.device, 10s);
  if (!answer && settings.enforce == "off")
    return findings.push_back({"guard",
                               answer.error().message + ", and may have left its filter in force",
                               "sudo hold-guard off", false});
  if (!answer) return check_absent_guard(answer.error(), findings);
  if (answer->error)
    return findings.push_back({"guard", "hold-guard: " + *answer->error,
                               "sudo journalctl -u hold-guard", settings.enforce != "off"});
  if (answer->config_error)
    findings.push_back({"guard",
                        "hold-guard goes on with an earlier config: " + *answer->config_error,
                        "sudo hold config"});
  check_mode(paths.device, settings, *answer, findings);
  if (answer->mode == "off") return;
  check_next_boot(findings);
  check_nodes(paths.device, settings, *answer, findings);
  if (paths.runtime != os::runtime_of_the_group())
    findings.push_back({"guard",
                        concat("this account cannot write ", kSystemRuntime,
                               ", so its holds get no guarded device"),
                        "sudo hold init " + os::own_account_name()});
  if (answer->mode == "on" && !answer->nodes.empty() &&
      !std::ranges::includes(answer->closed, answer->nodes))
    findings.push_back(
        {"guard", concat("this process may open ", paths.device, ": it is in a hold, or exempt"),
         "cat /proc/self/cgroup", false});
  for (const Refusal& refusal : answer->refusals_here()) {
    if (refusal.last > wall_now() - 24h)
      findings.push_back(
          {"refused", concat(paths.device, ": ", describe(refusal), ", in ", refusal.cgroup),
           concat("hold ", paths.device, " -- COMMAND  # run it so, or list its unit in exempt"),
           false});
  }
}

}  // namespace hold
