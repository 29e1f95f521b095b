#include "observe/outsiders.hpp"

#include "claim/held_record.hpp"
#include "claim/holder.hpp"
#include "claim/token.hpp"
#include "os/mark.hpp"
#include "os/system.hpp"

namespace hold {
namespace {

bool is_of_a_hold(const CardUser& user, const std::vector<HeldRecord>& records,
                  const std::vector<Holder>& holders) {
  // Nothing tells whose these are: a pid of the host's, a lease's command, or a server that
  // something else runs.
  const auto may_be_its = [&](const HeldRecord& record) {
    const HeldText& hold = record.text;
    const bool has_card = hold.share.is_whole() || is_among(lower(user.card), hold.share.names) ||
                          !contains(join(hold.share.names, " "), ":");
    return has_card && (!user.process || (hold.keeper && hold.cleanup) || hold.lease ||
                        hold.pid_namespace != os::pid_namespace());
  };
  if (std::ranges::any_of(records, may_be_its)) return true;
  if (!user.process) return records.empty() && !holders.empty();
  const auto mark = os::mark_of(user.pid).mark;
  return std::ranges::any_of(
             records, [&](const HeldRecord& record) { return record.text.has_mark(mark); }) ||
         std::ranges::any_of(holders, [&](const Holder& holder) {
           return holder.pid && user.process->descends_from(*holder.pid);
         });
}

}  // namespace

std::optional<std::vector<CardUser>> find_outsiders(const Paths& paths, const Settings& settings,
                                                    const Cards& cards) {
  auto users = ask_for_users(cards);
  if (!users || users->empty()) return users;
  const auto records = HeldRecord::all_in(paths.lock_directories());
  const auto holders = find_holders(paths, FoundToken::Rules::of(paths, settings));
  const auto sleepers = HeldRecord::asleep_in(paths);
  std::erase_if(*users, [&](const CardUser& user) {
    return is_of_a_hold(user, sleepers, {}) ||
           (user.process && (user.process->runs_one_of(settings.ignore_outsiders) ||
                             !user.process->still_lives())) ||
           is_of_a_hold(user, records, holders);
  });
  return users;
}

std::string describe(const CardUser& user) {
  if (!user.process) return concat("pid ", user.pid, ", as the driver numbers it, on ", user.card);
  const auto account = user.process->account();
  return concat(user.process->name, " (", account ? os::account_name(*account) + ", " : "", "pid ",
                user.pid, ") on ", user.card);
}

std::optional<Blocker> outsider_to_wait_for(const std::optional<std::vector<CardUser>>& outsiders) {
  if (!outsiders) return Outsider{};
  if (outsiders->empty()) return std::nullopt;
  const CardUser& first = outsiders->front();
  return Outsider{first.pid, first.process.has_value(), describe(first)};
}

}  // namespace hold
