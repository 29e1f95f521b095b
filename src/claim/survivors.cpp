#include "claim/survivors.hpp"

#include <algorithm>
#include <csignal>
#include <functional>
#include <set>

#include "os/mark.hpp"
#include "os/system.hpp"

namespace hold {
namespace {

enum class Sighting { kStranger, kOurs, kVanished };

// A process can fork and exit between our listing and our look at it. So whenever one has
// vanished, those that have appeared since are looked at too.
std::optional<std::vector<os::Process>> scan(const std::function<Sighting(Pid)>& judge) {
  constexpr int kRounds = 50;
  std::vector<os::Process> found;
  std::set<Pid> seen;
  for (int round = 0; round < kRounds; ++round) {
    bool missed_one = false;
    for (const Pid pid : os::Process::all_pids()) {
      if (!seen.insert(pid).second) continue;
      const Sighting sighting = judge(pid);
      if (sighting == Sighting::kStranger) continue;
      const auto process = os::Process::find(pid);
      // The second look proves that the start time is that of the process which we judged.
      if (process && !process->is_dead() && judge(pid) == Sighting::kOurs) {
        found.push_back(*process);
      } else {
        missed_one = true;
      }
    }
    if (!missed_one || !found.empty()) return found;
  }
  return std::nullopt;
}

Sighting sighting_if(bool is_ours) {
  return is_ours ? Sighting::kOurs : Sighting::kStranger;
}

Sighting judge_by_record(Pid pid, const HeldRecord& record, bool tag_is_held) {
  const os::MarkReading reading = os::mark_of(pid);
  if (!reading.process_found) return Sighting::kVanished;
  if (record.text.has_mark(reading.mark)) return Sighting::kOurs;
  const auto process = tag_is_held ? os::Process::find(pid) : std::nullopt;
  return sighting_if(process && process->has_locked(record.file.inode()));
}

// Anyone may have written a file that others can write, so it speaks for no account.
std::optional<Uid> author_of(const os::FileInfo& file) {
  return (file.mode & (S_IWGRP | S_IWOTH)) == 0 ? std::optional(file.owner) : std::nullopt;
}

bool is_a_wrapper(const os::Process& process) {
  return process.name == "hold" || process.name == "gpu-hold" || process.name == "npu-hold";
}

}  // namespace

Remains Survivors::of(const HeldRecord& record) {
  const bool tag_is_held = record.has_payload();
  if (!tag_is_held && record.text.boot != os::boot_id()) return {};

  auto found = scan([&](Pid pid) { return judge_by_record(pid, record, tag_is_held); });
  if (!found) return {.killed = {}, .out_of_reach = {}, .unseen = true};
  for (const Survivor survivor : record.text.survivors) {
    const auto process = os::Process::find(survivor.pid);
    const bool comparable = record.text.pid_namespace == os::pid_namespace();
    if (comparable && process && process->start_ticks == survivor.start_ticks)
      found->push_back(*process);
  }
  Remains remains = end(std::move(*found), author_of(record.file.info()));
  remains.unseen = !remains.any() && record.has_payload();
  return remains;
}

Remains Survivors::of(const FoundToken& token) {
  if (!token.text.pid) return {};
  const std::string entry = "GPU_HOLD_TICKET=" + token.text.line;
  const std::vector<os::Process> callers = os::ancestors();
  auto found = scan([&](Pid pid) {
    const auto process = os::Process::find(pid);
    if (!process) return Sighting::kVanished;
    return sighting_if(process->has_in_environment(entry) && !is_a_wrapper(*process) &&
                       !process->is_among(callers));
  });
  if (!found) return {.killed = {}, .out_of_reach = {}, .unseen = true};
  return end(std::move(*found), token.info.owner);
}

Remains Survivors::end(std::vector<os::Process> found, std::optional<Uid> account) {
  found.insert(found.end(), known_.begin(), known_.end());
  known_.clear();
  for (const os::Process& root : found) {
    const auto current = os::Process::find(root.pid);
    if (!current || !current->is(root) || current->is_among(known_)) continue;
    for (const os::Process& process : current->with_descendants()) {
      if (!process.is_dead() && !process.is_among(known_)) known_.push_back(process);
    }
  }
  Remains remains;
  for (const os::Process& process : known_) {
    const auto owner = process.account();
    const bool killed = !owner || (owner == account && process.signal(SIGKILL));
    (killed ? remains.killed : remains.out_of_reach).push_back(process);
  }
  return remains;
}

}  // namespace hold
