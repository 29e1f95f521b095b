#pragma once

#include "claim/claim.hpp"
#include "supervise/run.hpp"
#include "turn/place.hpp"
#include "turn/turn.hpp"

namespace hold {

RunRules run_rules(const Request& request);

// Tells of what is done to a running payload.
class RunReporter : public RunObserver {
 public:
  RunReporter(const Request& request, const Narrator& narrator)
      : request_(request), narrator_(narrator) {}

  void started() override;
  void dismissed() override;
  void payload_is_stopped(bool is_stopped) override;
  void spared(const std::vector<os::Process>& processes) override;
  void time_is_up() override { narrator_.time_is_up(); }
  void ending_leftovers(const std::vector<os::Process>& processes) override;
  void killing(const std::vector<os::Process>& processes) override;

  // For the history record.
  const Words& notes() const { return notes_; }
  void note(const std::string& text, Verbosity from = Verbosity::kNormal);

 private:
  const Request& request_;
  const Narrator& narrator_;
  Words notes_;
  std::optional<os::Process> stopped_hold_;
};

// Also keeps the claim's files in place.
class ClaimWatcher final : public RunReporter {
 public:
  ClaimWatcher(const Turn& turn, Claim& claim, Place& place)
      : RunReporter(turn.request, turn.narrator), turn_(turn), claim_(claim), place_(place) {}

  void started() override;
  void service_is_up() override { place_.service_is_up(); }
  bool tick() override;
  void keep_files();
  void check_token();

 private:
  const Turn& turn_;
  Claim& claim_;
  Place& place_;
};

}  // namespace hold
