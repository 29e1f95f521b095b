#include <csignal>

#include "admin/commands.hpp"
#include "base/escape.hpp"
#include "claim/token.hpp"
#include "detach/job_store.hpp"
#include "os/system.hpp"
#include "settings/devices.hpp"

namespace hold {
namespace {

// A script cannot be told why. One that waits finds its ticket gone.
Result<> cancel_script(const Target& target) {
  if (!target.copies[0].holds) return target.remove_tickets();
  const auto owner = owner_of(target.entry());
  const bool has_ticket_in_tree =
      owner && std::ranges::any_of(owner->with_descendants({}), [&](const os::Process& process) {
        const auto token = FoundToken::look(target.copies[0].paths.token, kByPid);
        return token && process.has_in_environment(concat(kTicketVariable, "=", token->text.line));
      });
  if (!has_ticket_in_tree || !owner->signal(SIGTERM))
    return Error{concat(target.describe(),
                        " is a script's, and its pid cannot be proved to be that script; check it, "
                        "and end it with kill")};
  return {};
}

Result<> ask_to_end(const Target& target, std::string_view reason) {
  if (!target.entry().locked) return cancel_script(target);
  return target.end_with(TicketText::cancelled_line(by_and_why(reason)));
}

Result<> cancel_ticket(const Target& target, std::string_view reason) {
  TRY(ask_to_end(target, reason));
  const bool is_gone = poll_until([&] { return target.is_gone(); });
  return os::print(printable(concat("cancelled ", target.describe(),
                                    is_gone ? "" : "; it gets KILL if it outlasts its grace")) +
                   "\n");
}

Selections not_over(Selections jobs) {
  for (Selection& one : jobs) {
    std::erase_if(one.indices, [&](std::size_t index) { return one.batch.job(index).is_over(); });
  }
  std::erase_if(jobs, [](const Selection& one) { return one.indices.empty(); });
  return jobs;
}

bool are_over(Selections jobs) {
  for (Selection& one : jobs) one.batch.refresh();
  return not_over(std::move(jobs)).empty();
}

bool is_own(const Target& target) {
  return target.entry().info->owner == os::own_uid();
}

bool is_of(const Selections& jobs, const Target& target) {
  return is_own(target) && std::ranges::any_of(jobs, [&](const Selection& one) {
           const auto named = one.batch.jobs_named(target.entry().text.id);
           return named && std::ranges::binary_search(one.indices, named->front());
         });
}

// The journal comes first: a job reads it once it has its ticket. Waiters go before holders, whose
// places they would take.
Result<> cancel_all(const Selections& jobs, const std::function<bool(const Target&)>& is_meant_too,
                    const Config& config, std::string_view reason) {
  // One failure stops none of the others: a job that has filled the disk must end all the same.
  Result<> noted;
  const auto keep_failure = [&](Result<> result) {
    if (noted) noted = std::move(result);
  };
  for (const auto& [batch, indices] : jobs) {
    keep_failure(batch.append(Journal::cancel_line(indices, wall_now())));
    batch.sync();
  }
  std::vector<Target> targets = TRY(Target::all(known_devices(config), config));
  std::erase_if(targets,
                [&](const Target& one) { return !is_of(jobs, one) && !is_meant_too(one); });
  std::ranges::stable_sort(targets, {}, [](const Target& one) { return one.copies[0].holds; });
  for (const Target& target : targets) keep_failure(ask_to_end(target, reason));
  TRY(std::move(noted));
  if (targets.empty() && !poll_until([&] { return are_over(jobs); }))
    return Error{
        "that is in a queue which this shell does not see; cancel it with the "
        "variables and the config that it was submitted with"};
  const bool are_gone = poll_until([&] { return std::ranges::all_of(targets, &Target::is_gone); });
  Words names;
  for (const auto& [batch, indices] : jobs)
    names.push_back(concat(quoted_label(batch.head().label), " (",
                           indices.size() == 1 ? batch.id_of(indices[0])
                                               : concat(indices.size(), " jobs of ", batch.id()),
                           ")"));
  for (const Target& target : targets) {
    if (!is_of(jobs, target)) names.push_back(target.describe());
  }
  std::string text;
  for (const std::string& name : names) text += concat("cancelled ", printable(name), "\n");
  return os::print(text + (are_gone ? "" : "what outlasts its grace gets KILL\n"));
}

}  // namespace

Result<> cancel(const std::string& word, const Config& config, std::string_view reason) {
  const Words devices = known_devices(config);
  const auto store = JobStore::find(config);
  const Selections named = store ? store->by_name(word, JobStore::Uses::kAll) : Selections{};
  if (const Selections jobs = not_over(named); !jobs.empty()) {
    for (const Target& other : TRY(Target::all(devices, config))) {
      const TicketText& text = other.entry().text;
      if (is_own(other) && (text.label == word || text.id.starts_with(word)) &&
          !is_of(named, other))
        return Error{concat(quoted_label(word), " is ambiguous; name one by its id: the detached ",
                            jobs[0].batch.id(), ", or ", other.describe())};
    }
    return cancel_all(
        jobs, [](const Target&) { return false; }, config, reason);
  }
  const Result<Target> ticket = Target::find(word, devices, config, "cancel");
  if (ticket) return cancel_ticket(*ticket, reason);
  if (!ticket.failed_with(ENOENT)) return ticket.error();
  if (!named.empty()) return Error{quoted_label(word) + " has ended already"};

  const auto fits = [&](const Target& one) {
    return (is_own(one) || os::own_uid() == os::kRoot) && matches(word, one.entry().text.label);
  };
  const Selections jobs =
      store ? not_over(store->by_pattern(word, JobStore::Uses::kAll)) : Selections{};
  if (jobs.empty() && std::ranges::none_of(TRY(Target::all(devices, config)), fits))
    return ticket.error();
  return cancel_all(jobs, fits, config, reason);
}

}  // namespace hold
