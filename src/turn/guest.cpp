#include "turn/guest.hpp"

#include <algorithm>

#include "base/escape.hpp"
#include "base/limits.hpp"
#include "os/mark.hpp"
#include "os/system.hpp"
#include "supervise/guardian.hpp"
#include "turn/environment.hpp"
#include "turn/exit_code.hpp"
#include "turn/github.hpp"
#include "turn/watcher.hpp"

namespace hold {
namespace {

constexpr Duration kLookAtLeases = 200ms;

// Our locks on the held records of the leases around us.
class Stay final : public RunReporter {
 public:
  using RunReporter::RunReporter;

  // The holds of one Slurm job have not asked to share, so they take turns, unless one is inside
  // another. A pool's members are Slurm's to hand out.
  Result<> join(const OuterHold& lease, const Request& request) {
    os::File file =
        TRY(TRY(os::Dir::open(parent_of(*lease.record))).open_to_read(name_of(*lease.record)));
    TRY(os::try_lock(file, kPayloadByte, os::Lock::kShared));
    const bool takes_turns =
        lease.is_slurms && !request.reenter && !request.hardware.is_pool() && !os::own_mark();
    leases_.push_back({{std::move(file), {}}, takes_turns});
    return {};
  }

  bool takes_turns() const { return std::ranges::any_of(leases_, &Joined::takes_turns); }

  // On all or on none.
  bool try_for_turn() const {
    const auto is_ours = [](const Joined& one) {
      return !one.takes_turns || os::try_flock(one.record.file);
    };
    if (std::ranges::all_of(leases_, is_ours)) return true;
    for (const Joined& one : leases_) os::end_flock(one.record.file);
    return false;
  }

  // A lease says that it is ending before it looks for our lock, and we look after locking.
  bool is_over() const {
    return std::ranges::any_of(leases_, [](const Joined& one) {
      return !one.record.has_owner() ||
             HeldText::parse(one.record.file.read(limits::kHeldRecord).value_or("")).ending;
    });
  }

  std::optional<Ending::Cause> watch() override {
    if (has_ended_ || !(has_ended_ = is_over())) return std::nullopt;
    note("the lease has ended, so the command is ended too");
    return Ending::Cause::kCancelled;
  }
  Instant next_watch() const override { return leases_.empty() ? kNever : now() + kLookAtLeases; }

 private:
  struct Joined {
    HeldRecord record;
    bool takes_turns;
  };

  std::vector<Joined> leases_;
  bool has_ended_ = false;
};

std::optional<Ending> await_turn(const Stay& stay, const Request& request, Narrator& narrator,
                                 os::Events& events) {
  const Reason reason{"job", "another hold of this Slurm job has it"};
  for (const Instant arrived = now(); !stay.try_for_turn() && !stay.is_over();) {
    if (now() >= after(arrived, request.settings.wait)) {
      narrator.gave_up(request.paths.device, now() - arrived, reason.text, "none", "the job's");
      return Ending{Ending::Cause::kGaveUp};
    }
    narrator.waiting(1, reason);
    if (auto ending =
            interruption(events.wait(std::min(now() + kLookAtLeases, narrator.still_waiting()))))
      return ending;
  }
  return std::nullopt;
}

Result<Ending> visit(const Requests& requests, const std::vector<OuterHold>& hosts,
                     os::Events& events) {
  const Request& first = requests[0];
  const Errand errand(requests);
  Narrator narrator(first);
  Stay stay(first, narrator);
  for (const Request& request : requests) {
    const auto lease = std::ranges::find_if(
        hosts, [&](const OuterHold& host) { return host.is_lease && host.blocks(request.paths); });
    if (lease != hosts.end()) TRY(stay.join(*lease, request));
  }
  const std::optional<Ending> gave_up = await_turn(stay, first, narrator, events);
  narrator.stop_waiting();
  if (gave_up) return *gave_up;
  if (stay.is_over())
    return Error{"REFUSED: the lease around this hold has ended; acquire another"};

  Record record{.who = errand.who,
                .account = os::own_uid(),
                .user = os::own_account_name(),
                .started = wall_now(),
                .waited = now() - errand.arrived};
  const os::Command command{.arguments = first.command,
                            .environment = environment_without_queue(first),
                            .mark = stay.takes_turns() ? std::optional(errand.mark) : std::nullopt};
  const Ending ending = supervise(command, events, run_rules(first), stay).ending;
  record.ended = wall_now();
  record.ran = now() - errand.arrived - *record.waited;
  record.outcome = outcome_of(ending);
  record.exit_code = exit_for(ending, first).code;
  record.usage = os::usage_of_children();
  record.notes = stay.notes();
  save_result(first, record, narrator);
  github::tell_of_ending(record);
  return ending;
}

}  // namespace

Result<Ending> run_as_guest(const Requests& requests, const std::vector<OuterHold>& hosts,
                            os::Events& events) {
  const Settings& settings = requests[0].settings;
  return TRY(Guardian::start(events, settings.spare,
                             [&] { return visit(requests, hosts, events); }))
      .attend(settings.survive_wait);
}

}  // namespace hold
