#include "admin/finding.hpp"
#include "claim/announcement.hpp"
#include "os/spawn.hpp"
#include "os/system.hpp"

namespace hold {
namespace {

void check_running(const AnnouncementText& keeper, Findings& findings) {
  const KeeperFigures& figures = keeper.figures;
  const std::string who = concat("the keeper '", keeper.name, "'");
  const std::string journal =
      concat("journalctl -u hold-keeper@", keeper.name, "  # or wherever its stderr goes");
  if (figures.is_failing) {
    findings.push_back(
        {"server",
         concat("the server of ", who, " has failed ",
                figures.failures == 1 ? "once" : concat(figures.failures, " times in a row"), ": ",
                figures.last_failure),
         journal});
  }
  if (!keeper.reload_error.empty())
    findings.push_back({"reload", concat(who, " runs on its old config: ", keeper.reload_error),
                        concat("hold-keeper ", keeper.name, " --reload  # once that is corrected"),
                        false});
  const bool is_bounded = figures.max_away != kForever;
  const std::string bound =
      is_bounded ? "hold status  # shows which hold it waits for"
                 : concat("hold-keeper ", keeper.name,
                          " --reload  # once max_away is set under [keeper.", keeper.name, "]");
  if (figures.waiting_since) {
    const Duration waited = time_since(*figures.waiting_since);
    findings.push_back(
        {"requests",
         concat("requests wait at the door of ", who, ": ", figures.waiting, ", for up to ",
                roughly(waited),
                figures.last_load ? "; its last load took " + roughly(*figures.last_load) : ""),
         bound, false});
  }
  if (figures.refused > 0)
    findings.push_back(
        {"requests", concat(who, " has turned requests away: ", figures.refused), bound, false});
}

bool has_failed(const std::string& unit) {
  return os::has_systemd() && os::run_tool({"systemctl", "--quiet", "is-failed", unit});
}

}  // namespace

void check_keepers(const Paths& paths, const Config& config, Findings& findings) {
  Words absent = config.keepers_with_a_server(paths.device);
  for (const Announcement::Found& keeper : Announcement::find(paths)) {
    check_running(keeper.text, findings);
    std::erase(absent, keeper.text.name);
  }
  for (const std::string& name : absent) {
    const std::string unit = "hold-keeper@" + name;
    if (has_failed(unit)) {
      findings.push_back({"server", concat("the unit ", unit, " has failed"),
                          concat("journalctl -u ", unit, "; sudo systemctl restart ", unit)});
    } else {
      findings.push_back({"server",
                          concat("the keeper '", name, "' is configured, and does not run"),
                          "sudo systemctl enable --now " + unit, false});
    }
  }
}

}  // namespace hold
