#include "observe/outsiders.hpp"

#include "base/escape.hpp"
#include "claim/held_record.hpp"
#include "claim/holder.hpp"
#include "claim/token.hpp"
#include "os/mark.hpp"
#include "os/system.hpp"

namespace hold {
namespace {

// A member may be known by its index alone, or by a UUID that is cut short.
bool has_card(const Share& share, const Card& card) {
  const auto is_its = [&](const std::string& name) {
    if (const auto index = parse_number<std::size_t>(name)) return index == card.index;
    return name == lower(card.name()) || (!card.uuid.empty() && lower(card.uuid).starts_with(name));
  };
  return share.is_whole() || std::ranges::any_of(share.names, is_its);
}

// Nothing tells whose these are: a pid of the host's, a lease's command, or a server that
// something else runs.
bool may_be_its(const CardUser& user, const HeldText& hold) {
  return !user.process || (hold.keeper && hold.cleanup) || hold.lease ||
         hold.pid_namespace != os::pid_namespace();
}

bool is_proved_its(const CardUser& user, const HeldText& hold) {
  return user.process &&
         (hold.has_mark(os::mark_of(user.pid).mark) ||
          (hold.pid_namespace == os::pid_namespace() && user.process->descends_from(hold.who.pid)));
}

// If it is of a hold that has other members, it gets that hold's label.
bool has_a_ticket(CardUser& user, const Card& card, const std::vector<HeldRecord>& records,
                  const std::vector<Holder>& holders) {
  for (const HeldRecord& record : records) {
    const HeldText& hold = record.text;
    const bool is_its = is_proved_its(user, hold);
    if (has_card(hold.share, card) ? is_its || may_be_its(user, hold) : is_its && !user.is_at_work)
      return true;
    if (is_its) user.hold = hold.who.label;
  }
  return std::ranges::any_of(holders, [&](const Holder& holder) {
    return !holder.id &&
           (!user.process || (holder.pid && user.process->descends_from(*holder.pid)));
  });
}

}  // namespace

std::optional<CardUsers> outsiders_on(const CardReadings& cards, const Paths& paths,
                                      const Settings& settings,
                                      const std::function<void()>& meanwhile) {
  auto users = ask_for_users(cards, meanwhile);
  if (!users || users->empty()) return users;
  auto records = HeldRecord::all_in(paths.lock_directories());
  for (HeldRecord& sleeper : HeldRecord::asleep_in(paths)) records.push_back(std::move(sleeper));
  const auto holders = find_holders(paths, FoundToken::Rules::of(paths, settings));
  CardUsers outsiders;
  for (CardUser& user : *users) {
    const auto card =
        std::ranges::find(cards, user.card, [](const CardReading& one) { return one.card.name(); });
    const bool is_ignored = user.process && (user.process->runs_one_of(settings.ignore_outsiders) ||
                                             !user.process->still_lives());
    if (!is_ignored && card != cards.end() && !has_a_ticket(user, card->card, records, holders))
      outsiders.push_back(std::move(user));
  }
  return outsiders;
}

std::optional<CardUsers> find_outsiders(const Paths& paths, const Settings& settings,
                                        const Cards& cards) {
  const CardReadings readings = read_cards(without_placeholder(cards, 2s), ReadFor::kUse, 2s);
  if (!std::ranges::all_of(readings, &CardReading::has_answered)) return std::nullopt;
  return outsiders_on(readings, paths, settings);
}

bool is_occupied(const CardReading& card, const CardUsers& outsiders) {
  return std::ranges::any_of(outsiders, [&](const CardUser& user) {
    return user.is_at_work && user.card == card.card.name();
  });
}

std::string describe(const CardUser& user) {
  if (!user.process) return concat("pid ", user.pid, ", as the driver numbers it, on ", user.card);
  const auto account = user.process->account();
  return concat(
      user.process->name, " (", account ? os::account_name(*account) + ", " : "", "pid ", user.pid,
      ") on ", user.card,
      user.hold ? concat(", of the hold ", quoted_label(*user.hold), ", which has other members")
                : "");
}

std::optional<Blocker> outsider_to_wait_for(const std::optional<CardUsers>& outsiders) {
  if (!outsiders) return Outsider{};
  if (outsiders->empty()) return std::nullopt;
  const CardUser& first = outsiders->front();
  return Outsider{first.pid, first.process.has_value(), describe(first)};
}

}  // namespace hold
