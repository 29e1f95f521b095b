#pragma once

#include "job/watches.hpp"
#include "nest/reentry.hpp"
#include "notify/event_log.hpp"

namespace hold {

// Tells the user what the supervisor does to a command. If the command has reentered a lease, this
// watch also ends the command when the lease ends. It needs no device, so a hold that only reenters
// uses it too.
class RunReporter final : public Watch {
 public:
  RunReporter(const Request& request, const ProgressLog& log, EventLog& events,
              const Reentry& reentry)
      : request_(request), log_(log), events_(events), reentry_(reentry) {}

  void notice(const RunEvent& event) override;
  std::optional<Ending::Cause> watch() override;
  Instant next_watch() const override;

 private:
  void follow_stop(const event::StopChanged& change);
  void report_crash(os::ExitStatus status) const;

  const Request& request_;
  const ProgressLog& log_;
  EventLog& events_;
  const Reentry& reentry_;
  bool has_lost_lease_ = false;
  std::optional<os::Process> stopped_hold_;
};

}  // namespace hold
