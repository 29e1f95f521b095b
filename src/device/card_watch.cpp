#include "device/card_watch.hpp"

#include <set>

#include "device/open_cards.hpp"
#include "device/usage_counters.hpp"
#include "device/users.hpp"
#include "os/system.hpp"

namespace hold {
namespace {

// "12 KiB"
Size bytes_in(std::string_view value) {
  const std::string_view digits = leading_digits(value);
  const unsigned shift = value.ends_with("MiB") ? 20U : (value.ends_with("KiB") ? 10U : 0U);
  return Size{parse_number<std::uint64_t>(digits).value_or(0) << shift};
}

// Drivers give a region under up to three keys. Only a card's own memory counts, if it has any.
Size memory_in(std::string_view fdinfo, bool has_own_memory) {
  std::map<std::string_view, Size> regions;
  for (const std::string_view key : {"drm-total-", "drm-memory-", "drm-resident-"}) {
    for (const std::string_view line : split(fdinfo, '\n')) {
      const std::size_t colon = line.find(':');
      if (!line.starts_with(key) || colon == std::string_view::npos) continue;
      const std::string_view region = line.substr(key.size(), colon - key.size());
      const bool is_its_own = region.starts_with("vram") || region.starts_with("local");
      if (is_its_own || (!has_own_memory && region != "cpu" && !region.starts_with("cycles")))
        regions[region] = bytes_in(trim(line.substr(colon + 1)));
    }
  }
  Size all{};
  for (const auto& [region, bytes] : regions) all = all + bytes;
  return all;
}

class CardLooker {
 public:
  CardLooker(const Cards& cards, std::string marker, Pid root)
      : cards_(identified(cards)), open_(cards_), markers_{std::move(marker)}, root_(root) {
    for (const Card& card : cards_)
      states_.push_back({card.kind == CardKind::kGpu && !card.vendor->is_integrated(card)});
  }

  void read_clients() {
    for (State& state : states_) state.clients.clear();
    for (const os::Process& process : payload_below(root_)) {
      for (const auto& [fd, card] : open_.of(process.pid).value_or(OpenCards::Found{}).cards) {
        const std::string fdinfo = read_fdinfo(process.pid, fd).value_or("");
        if (const auto id = value_after(fdinfo, "drm-client-id:"))
          states_[card].clients[std::string(*id)] = fdinfo;
      }
    }
  }

  void tell_of_excess(Size limit) const {
    bool is_measured = true;
    for (std::size_t at = 0; at < cards_.size(); ++at) {
      Size by_fdinfo{};
      for (const auto& [id, fdinfo] : states_[at].clients)
        by_fdinfo = by_fdinfo + memory_in(fdinfo, states_[at].has_own_memory);
      const Card& card = cards_[at];
      const std::optional<Size> listed = listed_memory(card);
      if (!listed && card.vendor->needs_library()) is_measured = false;
      // ROCm's memory shows in both.
      if (const Size used = std::max(by_fdinfo, listed.value_or(Size{})); used > limit)
        os::Helper::say(concat("excess ", used, " ", card.name()));
    }
    os::Helper::say(is_measured ? "measured" : "unmeasured");
  }

  std::string_view activity() {
    std::set<std::optional<bool>> all;
    for (std::size_t at = 0; at < cards_.size(); ++at) all.insert(is_busy(cards_[at], states_[at]));
    if (all.contains(true)) return "busy";
    return all.empty() || all.contains(std::nullopt) ? "unknown" : "idle";
  }

 private:
  struct State {
    bool has_own_memory;
    std::map<std::string, std::string> clients{};  // our own, by id
    UsageCounters counters{};
    std::optional<Duration> busy_time{};
  };

  std::optional<Size> listed_memory(const Card& card) const {
    const auto clients = card.vendor->listed_clients(card);
    if (!clients || !are_our_pids(*clients)) return std::nullopt;
    Size used{};
    for (const Client& client : *clients) {
      const auto process = os::Process::find(client.pid);
      if (!process ||
          !(process->descends_from(root_) || os::has_any_in_environment(client.pid, markers_)))
        continue;
      if (!client.memory) return std::nullopt;
      used = used + Size{*client.memory};
    }
    return used;
  }

  // Without a figure for the whole card there are only our own clients' counters. With none of
  // those, a container or a server may be at work for us, unless the card sleeps.
  static std::optional<bool> is_busy(const Card& card, State& state) {
    if (const auto load = card.vendor->load(card)) return *load > 0;
    std::optional<Duration> time = card.vendor->busy_time(card);
    for (const auto& [id, fdinfo] : state.clients) state.counters.note(card.name(), fdinfo, now());
    if (!time && !state.clients.empty() && card.vendor->counts_all_work(card))
      time = state.counters.total();
    const std::optional<Duration> before = std::exchange(state.busy_time, time);
    if (time && before) return *time != *before;
    return card.is_asleep() ? std::optional(false) : std::nullopt;
  }

  Cards cards_;
  OpenCards open_;
  Words markers_;
  Pid root_;
  std::vector<State> states_;
};

void watch_cards(const Cards& cards, const Fields& input) {
  const Size vram = input.number<Size>("vram").value_or(Size{});
  const Duration idle_limit = input.duration("idle_limit").value_or(kForever);
  CardLooker looker(cards, input.text("marker").value_or(""),
                    input.number<Pid>("root").value_or(Pid{}));
  for (;; os::Helper::rest(std::clamp<Duration>(idle_limit / 10, 50ms, 500ms))) {
    looker.read_clients();
    if (vram > Size{}) looker.tell_of_excess(vram);
    if (idle_limit != kForever) os::Helper::say(looker.activity());
  }
}

}  // namespace

const SensorTask kWatchCards{"watch", watch_cards};

CardWatch::CardWatch(const Cards& cards, const Rules& rules)
    : helper_(os::Helper::start(
          sensor_work(kWatchCards, cards,
                      concat(field("vram", rules.vram), limit_field("idle_limit", rules.idle_limit),
                             field("marker", rules.marker), field("root", os::own_pid()))))),
      last_measured_(rules.vram > Size{} ? now() : kNever) {}

std::optional<CardWatch::Excess> CardWatch::look() {
  constexpr Duration kLongestGap = 5s;
  std::optional<Excess> excess;
  for (const std::string& line : helper_ ? helper_->news() : Words{"unknown"}) {
    if (const auto words = split(line, ' '); words.size() == 3) {
      excess = {parse_number<Size>(words[1]).value_or(Size{}), std::string(words[2])};
      continue;
    }
    if (line.ends_with("measured")) {
      last_measured_ = now();
      unmeasured_ = line == "measured" ? 0 : unmeasured_ + 1;
      continue;
    }
    if (line != "idle" || now() > last_heard_ + kLongestGap) idle_since_.reset();
    last_heard_ = now();
    if (line == "idle" && !idle_since_) idle_since_ = last_heard_;
    unknown_readings_ = line == "unknown" ? unknown_readings_ + 1 : 0;
  }
  return excess;
}

}  // namespace hold
