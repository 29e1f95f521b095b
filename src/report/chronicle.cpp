#include "report/chronicle.hpp"

#include "base/escape.hpp"
#include "claim/holder.hpp"
#include "history/generations.hpp"
#include "history/reader.hpp"
#include "os/system.hpp"
#include "report/past.hpp"
#include "settings/paths.hpp"
#include "settings/settings.hpp"

namespace hold {
namespace {

// Past these, the last one stands for all the rest.
constexpr std::size_t kMostNames = 256;

std::uint32_t index_of(Words& names, const std::string& name) {
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return static_cast<std::uint32_t>(found - names.begin());
  if (names.size() < kMostNames)
    names.push_back(names.size() + 1 == kMostNames ? "(others)" : name);
  return static_cast<std::uint32_t>(names.size() - 1);
}

double seconds_within(Chronicle::Span span, Chronicle::Span window) {
  return std::max(in_seconds(std::min(span.to, window.to) - std::max(span.from, window.from)), 0.0);
}

void stretch(std::optional<Chronicle::Span>& extent, Chronicle::Span span) {
  extent = extent
               ? Chronicle::Span{std::min(extent->from, span.from), std::max(extent->to, span.to)}
               : span;
}

// The members of a hold on several devices may be another's.
std::vector<std::uint32_t> lanes_of(const PastHold& hold, Chronicle& chronicle, bool is_pool) {
  std::vector<std::uint32_t> lanes;
  const bool has_one_device = hold.words("devices").size() <= 1;
  for (const std::string& member : hold.words("members")) {
    if (has_one_device || (is_pool && is_among(member, chronicle.lanes)))
      lanes.push_back(index_of(chronicle.lanes, member));
  }
  return lanes;
}

void add_hold(Chronicle& chronicle, const PastHold& hold, bool is_pool) {
  const std::uint32_t account = index_of(chronicle.accounts, shorten(hold.text("user"), 60));
  chronicle.tallies.resize(chronicle.accounts.size());
  chronicle.tallies[account].add(hold);
  const WallTime ended = hold.ended();
  if (ended == WallTime{}) return;
  const auto started = hold.time("started");
  const Chronicle::Span wait{
      std::min(hold.time("enqueued").value_or(ended), started.value_or(ended)),
      started.value_or(ended)};
  chronicle.waits.push_back(wait);
  chronicle.wait_lengths.push_back(hold.duration("wait_s").value_or(wait.to - wait.from));
  stretch(chronicle.extent, {wait.from, ended});
  const auto outcome =
      static_cast<Outcome>(std::min(outcome_index(hold), kOutcomeNames.size() - 1));
  const std::string label = one_line(shorten(hold.text("label"), 60));
  const Words faults = hold.words("faults");
  if (outcome == Outcome::kFault || outcome == Outcome::kHeat || outcome == Outcome::kMemory ||
      !faults.empty())
    chronicle.faults.emplace_back(
        ended,
        concat(label, ": ", faults.empty() ? hold.text("outcome") : shorten(faults[0], 200)));
  if (!started) return;
  // Nobody saw when a lost hold ended.
  const Chronicle::Span span{*started, outcome == Outcome::kLost && !hold.duration("run_s")
                                           ? *started
                                           : std::max(*started, ended)};
  std::vector<std::uint32_t> lanes = lanes_of(hold, chronicle, is_pool);
  if (lanes.empty()) lanes = {Chronicle::kAllLanes};
  for (const std::uint32_t lane : lanes)
    chronicle.runs.push_back(
        {span, lane, account, static_cast<std::uint32_t>(chronicle.captions.size()), outcome});
  chronicle.captions += label + '\n';
}

void add_running(Chronicle& chronicle, const Holder& holder, Chronicle::Span span) {
  const std::uint32_t account = index_of(chronicle.accounts, os::account_name(holder.account));
  chronicle.tallies.resize(chronicle.accounts.size());
  const auto caption = static_cast<std::uint32_t>(chronicle.captions.size());
  for (const std::string& member : holder.share.members)
    chronicle.runs.push_back(
        {span, index_of(chronicle.lanes, member), account, caption, Outcome::kOk});
  if (holder.share.members.empty())
    chronicle.runs.push_back({span, Chronicle::kAllLanes, account, caption, Outcome::kOk});
  chronicle.captions += one_line(shorten(holder.label, 60)) + " (still running)\n";
  stretch(chronicle.extent, span);
}

}  // namespace

Result<Chronicle> Chronicle::read(const std::string& device, const Config& config, WallTime since) {
  Chronicle chronicle{.device = device,
                      .lanes = TRY(resolve_settings({device, device}, config)).members};
  const bool is_pool = !chronicle.lanes.empty();
  TRY(for_each_past_hold({device}, {.since = since}, [&](const PastHold& hold) -> Result<> {
    add_hold(chronicle, hold, is_pool);
    return {};
  }));
  if (chronicle.lanes.empty()) chronicle.lanes = {"holds"};
  for (const Tally& tally : chronicle.tallies) chronicle.all.add(tally);
  const Paths paths = TRY(resolve_paths({device}));
  HistoryReader spells = TRY(HistoryReader::open(paths.queue, since, kKeeperSpells));
  while (const auto spell = spells.next()) {
    const auto started = spell->time("started");
    if (started && spell->ended() >= std::max(since, *started))
      chronicle.spells.push_back({*started, spell->ended()});
  }
  for (const Holder& holder : Holder::find_all(paths, kByPid)) {
    const Span so_far{std::min(holder.since, wall_now()), wall_now()};
    holder.is_keeper ? chronicle.spells.push_back(so_far) : add_running(chronicle, holder, so_far);
  }
  for (const Span spell : chronicle.spells) stretch(chronicle.extent, spell);
  return chronicle;
}

double Chronicle::utilisation(Span window) const {
  const auto count = static_cast<double>(lanes.size());
  double held = 0;
  for (const Run& run : runs)
    held += seconds_within(run.span, window) * (run.lane == kAllLanes ? count : 1);
  return std::min(held / count / seconds_within(window, window), 1.0);
}

double Chronicle::keeper_share(Span window) const {
  double kept = 0;
  for (const Span spell : spells) kept += seconds_within(spell, window);
  return std::min(kept / seconds_within(window, window), 1.0);
}

}  // namespace hold
