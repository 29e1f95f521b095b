#include "turn/sweep.hpp"

#include <algorithm>
#include "base/escape.hpp"

namespace hold {
namespace {

constexpr Duration kTimeToDie = 2s;

}  // namespace

std::optional<Obstacle> Sweep::after(const HeldRecord& record, bool overrule_doubts) {
  const Remains remains =
      survivors_[concat(record.account(), " ", record.file.path())].kill(record);
  const std::string whose = "the lost hold " + quoted_label(record.text.who.label);
  if (remains.any() || !remains.any_doubt() || overrule_doubts) return obstacle_of(remains, whose);
  const std::string what = remains.listed_elsewhere ? "processes in another pid namespace"
                                                    : os::describe(remains.suspects);
  return Obstacle{
      .reason = {"doubt", concat(whose, " may have left ", what, "; if the device is free, run `",
                                 resume_, " --force`")},
      .recheck = 250ms};
}

std::optional<Obstacle> Sweep::after(const FoundToken& token) {
  return obstacle_of(survivors_[concat(token.info.owner, " ", token.text.line)].kill(token),
                     "a script that was killed");
}

std::optional<Obstacle> Sweep::obstacle_of(const Remains& remains, const std::string& whose) {
  if (!remains.any()) return std::nullopt;
  std::vector<os::Process> news = remains.killed;
  std::erase_if(news, [&](const os::Process& process) { return process.is_among(reported_); });
  if (!news.empty())
    narrator_.notice(concat("killed what ", whose, " left running: ", os::describe(news)));
  reported_ = remains.killed;

  if (!remains.killed.empty()) {
    return Obstacle{.reason = {"dying", concat(whose, " left ", os::describe(remains.killed),
                                               ", killed but not yet gone")},
                    .recheck = 250ms,
                    .ends_with = remains.killed.back().pid,
                    .overtime = kTimeToDie,
                    .is_fleeting = true};
  }
  if (!remains.out_of_reach.empty()) {
    const Pid first = remains.out_of_reach.front().pid;
    return Obstacle{
        .reason = {concat("survivor ", first),
                   concat(
                       whose, " left ", os::describe(remains.out_of_reach),
                       ", which this hold may not kill; end it, or have that hold's account run `",
                       resume_, "`")},
        .ends_with = first};
  }
  // Mostly a process in the middle of its exit, so the first looks come quickly.
  pause_ = std::clamp<Duration>(2 * pause_, 1ms, 500ms);
  return Obstacle{
      .reason = {"unseen",
                 concat(whose, " left a process that cannot be seen from here; end it, or run `",
                        resume_, "` as its account on the host")},
      .recheck = pause_,
      .overtime = pause_ < 500ms ? kTimeToDie : 0s,
      .is_fleeting = true};
}

}  // namespace hold
