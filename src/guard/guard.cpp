#include "guard/guard.hpp"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <cstring>

#include "base/escape.hpp"
#include "base/limits.hpp"
#include "guard/cgroup.hpp"
#include "os/guard_socket.hpp"
#include "os/helper.hpp"
#include "os/process.hpp"
#include "os/system.hpp"

namespace hold::guard {
namespace {

using Verb = Request::Verb;

constexpr Duration kPauseAfterFailure = 10s;

Pid pid_of(const ProcessKey& process) {
  return Pid{static_cast<int>(process.pid)};
}

ProcessKey key_of(const os::Process& process) {
  return {static_cast<__u64>(process.pid), process.start_ticks};
}

std::string line(std::string_view key, std::string_view value) {
  return concat(key, "=", percent_encode(value), "\n");
}

// Without any capability.
std::optional<Words> output_of(
    const Words& command, Duration timeout, const std::function<void()>& before = [] {}) {
  auto child = os::Helper::start([&] {
    before();
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, 2> none{};
    if (syscall(SYS_capset, &header, none.data()) == 0 &&
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
      os::Helper::become(command);
  });
  return child ? child->last_words(timeout) : std::nullopt;
}

std::string versions_of(const Words& paths) {
  std::string text;
  for (const std::string& path : paths) {
    if (const auto info = os::info_of(path))
      text += concat(path, info->inode.number, " ", info->modified.time_since_epoch().count());
  }
  return text;
}

Result<Locks> locks_of(const Holder& holder) {
  const std::string path = concat("/proc/", holder.process.pid, "/fdinfo/", holder.lock_fd);
  return locks_in(TRY(os::read_file(path, limits::kMiB)), holder);
}

// What cannot be read is no reason to kill.
Fate fate_now(const Holder& holder) {
  const auto process = os::Process::find(pid_of(holder.process));
  const bool lives = process ? key_of(*process) == holder.process && !process->is_dead()
                             : os::is_alive(pid_of(holder.process));
  const Result<Locks> locks = locks_of(holder);
  return fate_of(holder, lives,
                 locks ? covers(*locks, holder.lock_byte) : !locks.failed_with(ENOENT));
}

// Ends the grants on one cgroup. They stay on record, closed, until it is gone. Returns its usage.
Result<std::string> end_grants(const Maps& maps, const Grants& all, const Grant& one,
                               Pid survivor) {
  const Cgroup cgroup = TRY(Cgroup::at(one.path, one.holder.process));
  const bool kills = one.holder.kind != kForLease || cgroup.is_a_slice();
  for (Grant grant : all) {
    grant.holder.is_open = 0;
    if (kills) grant.holder.kind = kForCommand;
    if (grant.path == one.path) TRY(maps.store(grant));
  }
  TRY(cgroup.move_out(survivor));
  kills ? cgroup.kill() : cgroup.move_all_out();
  const std::string counted = cgroup.usage();
  const std::string usage = counted.empty() ? "" : line("usage", counted + " " + one.path);
  if (!cgroup.remove()) return kills ? usage + line("wait", one.path) : usage;
  // systemd would keep the unit for good.
  if (cgroup.is_a_slice() && !usage.empty())
    output_of({"systemctl", "stop", "--no-block", slice_name(one.holder.process)}, 2s);
  for (const Grant& grant : all) {
    if (grant.path == one.path) maps.grants.erase(rule_for(grant.subject, grant.path));
  }
  return usage;
}

std::string_view program_of(const RefusalKey& key) {
  return {key.program, strnlen(key.program, sizeof key.program)};
}

std::string_view cgroup_of(const Refusal& refusal) {
  return {refusal.cgroup.path, strnlen(refusal.cgroup.path, kPathSize)};
}

}  // namespace

Guard::Guard() : programs_(parent_of(os::real_path("/proc/self/exe"))) {}

std::string Guard::off_file() {
  return os::guard_directory() + "/off";
}

// The holds go on, outside their cgroups.
Result<> Guard::lift() {
  Result<> detached = os::require_cgroups_and_bpf() ? detach_filter() : Done{};
  const Grants grants = Maps().all_grants();
  for (auto grant = grants.begin(); detached && grant != grants.end(); ++grant) {
    const auto cgroup = Cgroup::at(grant->path, grant->holder.process);
    if (cgroup) cgroup->move_all_out(), cgroup->remove();
  }
  if (detached) os::remove_folder(kPins);
  return detached;
}

// The config and the drivers are read by `hold`, which needs no privilege for that.
Result<> Guard::read_policy() {
  const auto lines = output_of({programs_ + "/hold", "--guard-policy"}, 25s, [] {
    const auto self = os::Process::find(os::own_pid());
    if (self) best_effort(Maps().readers.set(key_of(*self), kReaderWithChildren));
  });
  Policy policy = TRY(Policy::parse(lines.value_or(Words{})));
  // A driver may fail to answer once, and be no less there.
  for (auto& [name, device] : policy.devices) {
    if (!device.is_in_doubt) continue;
    next_reading_ = now() + kPauseAfterFailure;
    for (const Policy::Member& known : policy_.devices[name].members) {
      if (!known.nodes.empty() &&
          std::ranges::count(device.members, known.nodes, &Policy::Member::nodes) == 0)
        device.members.push_back(known);
    }
  }
  policy_ = std::move(policy);
  return maps_->apply(policy_);
}

Result<> Guard::refresh() {
  if (os::info_of(off_file())) {
    if (std::exchange(maps_, std::nullopt)) TRY(lift());  // we may have raced it
    return Error{"`hold-guard off` has lifted it, until `sudo hold-guard on`", ECANCELED};
  }
  if (!maps_ || !is_filter_attached()) {
    maps_.reset();
    TRY(attach_filter());
    maps_.emplace();
    versions_.reset();
  }
  // Taken before the reading, so that a change meanwhile is read the next time.
  const std::string versions = versions_of(policy_.sources);
  if (versions == versions_ && now() < next_reading_) return {};
  next_reading_ = kNever;
  Result<> read = read_policy();
  if (!read) next_reading_ = now() + kPauseAfterFailure;
  if (!read && read.error().message != policy_error_) os::say(read.error().message);
  policy_error_ = read.error().message;
  if (policy_.sources.empty()) return read;  // otherwise the last good one stays in force
  versions_ = versions;
  return {};
}

void Guard::sweep_and_log() {
  os::reap_helpers(0s);
  if (!maps_) return;
  sweep();
  const __u64 logged = last_logged_;
  for (const auto& [key, refusal] : maps_->refusals.entries(256)) {
    last_logged_ = std::max(last_logged_, refusal.last);
    for (const auto& [name, device] : policy_.devices) {
      if (device.tag != refusal.cgroup.subject || refusal.last <= logged) continue;
      os::say(concat(refusal.was_enforced != 0 ? "refused " : "would refuse ", name, " (node ",
                     major_of(key.node), ":", minor_of(key.node), ") to ", program_of(key),
                     " (pid ", refusal.pid, ") of ", os::account_name(Uid{key.uid}), " in ",
                     cgroup_of(refusal)));
    }
  }
}

// Returns the grants that are left. What fails is tried again at the next sweep.
Grants Guard::sweep() const {
  const Grants all = maps_->all_grants();
  std::set<std::string> ended;
  std::map<std::tuple<__u64, __u64, __u32, __u64>, Fate> fates;
  for (Grant grant : all) {
    Holder& holder = grant.holder;
    const auto [known, is_new] = fates.try_emplace(
        {holder.process.pid, holder.process.start_ticks, holder.lock_fd, holder.lock_byte});
    const Fate fate = is_new ? known->second = fate_now(holder) : known->second;
    if (fate == Fate::kIsClosed && std::exchange(holder.is_open, 0) != 0)
      best_effort(maps_->store(grant));
    if (fate == Fate::kEnds && ended.insert(grant.path).second)
      best_effort(end_grants(*maps_, all, grant, pid_of(holder.process)));
  }
  return all.empty() ? all : maps_->all_grants();
}

std::string Guard::answer(std::string_view message, const Peer& peer) {
  const Result<Request> request = Request::parse(message);
  if (!request) return line("error", request.error().message);
  const Result<> ready = request->verb == Verb::kRelease && maps_ ? Done{} : refresh();
  if (ready.failed_with(ECANCELED)) return line("mode", "off") + line("why", ready.error().message);
  if (!ready) return line("error", ready.error().message) + "unready=1\n";
  const Result<std::string> answer = obey(*request, peer);
  return answer ? "ok=1\n" + *answer : line("error", answer.error().message);
}

Result<std::string> Guard::obey(const Request& request, const Peer& peer) {
  const bool is_for_a_device = request.verb == Verb::kGrant || request.verb == Verb::kJoin;
  if (request.verb == Verb::kCheck ||
      (is_for_a_device && !policy_.devices.contains(request.device)))
    return state_for(request.device, peer.pid);
  if (request.verb == Verb::kStatus)
    return state_for(request.device, peer.pid) + refusals() +
           (policy_error_.empty() ? "" : line("stale", policy_error_));

  // The one who connected may have died, and left the connection and its pid to others.
  const auto asker = os::Process::find(peer.pid);
  if (!asker || asker->account() != peer.uid) return Error{"hold-guard cannot tell who asks"};
  if (request.verb == Verb::kRelease) return release(request, key_of(*asker));
  const std::string& runtime = policy_.runtime;
  if (const auto info = os::info_of(runtime);
      peer.uid != os::kRoot && (!info || std::ranges::count(peer.groups, info->group) == 0))
    return Error{concat("this account is not in the group of ", runtime,
                        "; have root run `hold init ACCOUNT`, and log in again")};
  if (request.verb == Verb::kRead) return allow_reading(key_of(*asker));
  if (request.verb == Verb::kLeave) return leave(peer.pid);
  return request.verb == Verb::kGrant ? grant(request, key_of(*asker)) : join(request, peer);
}

Result<std::string> Guard::allow_reading(const ProcessKey& asker) const {
  std::array<char, PATH_MAX> program{};
  std::ignore = readlink(concat("/proc/", asker.pid, "/exe").c_str(), program.data(), PATH_MAX - 1);
  for (const char* name : {"/hold", "/hold-keeper", "/hold-sensor"}) {
    const std::string path = programs_ + name;
    if (path != program.data() && path + " (deleted)" != program.data()) continue;
    TRY(maps_->readers.set(asker, kReaderAlone));
    return std::string();
  }
  return Error{"only the programs beside hold-guard may read the cards"};
}

Result<std::string> Guard::leave(Pid asker) const {
  for (const Grant& grant : maps_->all_grants()) {
    const Cgroup cgroup = TRY(Cgroup::at(grant.path, grant.holder.process));
    if (!cgroup.is_a_slice()) TRY(cgroup.move_out(asker));
  }
  return std::string();
}

Result<std::string> Guard::grant(const Request& request, const ProcessKey& asker) {
  const Policy::Device& device = policy_.devices.at(request.device);
  struct stat lock {};
  // The group could have put a link there, to a mount that hangs.
  const os::Fd folder(
      open(parent_of(device.lock).c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!folder ||
      fstatat(folder.get(), name_of(device.lock).c_str(), &lock, AT_SYMLINK_NOFOLLOW) != 0)
    return os::failure("look at", device.lock);
  Holder holder{.process = asker,
                .lock_device = __u64{major(lock.st_dev)} << kMinorBits | minor(lock.st_dev),
                .lock_inode = lock.st_ino,
                .lock_byte = 0,
                .lock_fd = request.numbers[0],
                .guest = request.numbers[2],
                .kind = request.numbers[1],
                .is_open = 1};
  const auto [subjects, byte] = locked_part_of(device, TRY(locks_of(holder)));
  if (subjects.empty() || holder.kind > kForLease)
    return Error{"this process has locked no member of the device in " + device.lock};
  holder.lock_byte = byte;
  const Grants others = sweep();
  if (const Grant* obstacle = find_obstacle(others, holder, subjects))
    return line("wait", obstacle->path);
  for (const std::uint32_t subject : subjects)
    TRY(maps_->store({slice_of(asker), subject, holder}));
  TRY(admit(pid_of(asker), holder, subjects));
  return line("slice", slice_name(asker)) + state_for(request.device, pid_of(asker));
}

Result<std::string> Guard::join(const Request& request, const Peer& asker) {
  const auto pid = [&](std::size_t index) {
    return request.numbers[index] == 0 ? asker.pid : Pid{static_cast<int>(request.numbers[index])};
  };
  const auto target = os::Process::find(pid(1));
  const auto account = target ? target->account() : std::nullopt;
  if (!account || target->pid == Pid{1}) return Error{"there is no such process to admit"};
  const std::uint32_t tag = policy_.devices.at(request.device).tag;
  const Grants all = sweep();
  const auto lease = std::ranges::find_if(all, [&](const Grant& one) {
    return one.subject == tag && pid_of(one.holder.process) == pid(0) &&
           may_join(one.holder, asker.uid, *account);
  });
  if (lease == all.end())
    return Error{"the lease has ended, or it or the process is another account's"};
  Nodes subjects;
  for (const Grant& one : all) {
    if (one.path == lease->path && one.holder.lock_fd == lease->holder.lock_fd)
      subjects.insert(one.subject);
  }
  TRY(admit(target->pid, lease->holder, subjects));
  return state_for(request.device, target->pid);
}

// The record comes before the cgroup, so that none is ever left without one.
Result<> Guard::admit(Pid pid, const Holder& holder, const Nodes& subjects) const {
  const std::string path = TRY(cgroup_for(holder.process, os::cgroup_of(pid)));
  for (const std::uint32_t subject : subjects) TRY(maps_->store({path, subject, holder}));
  return TRY(Cgroup::at(path, holder.process)).add(pid);
}

Result<std::string> Guard::release(const Request& request, const ProcessKey& asker) const {
  const Grants all = maps_->all_grants();
  std::set<std::string> ended;
  std::string answer = refusals();
  for (const Grant& grant : all) {
    if (grant.holder.process != asker || !ended.insert(grant.path).second) continue;
    const Cgroup cgroup = TRY(Cgroup::at(grant.path, asker));
    for (const std::uint32_t spared : request.numbers)
      best_effort(cgroup.move_out(Pid{static_cast<int>(spared)}));  // the asker's move fails too
    const Result<std::string> usage = end_grants(*maps_, all, grant, pid_of(asker));
    answer += usage ? *usage : line("error", usage.error().message);
  }
  return answer;
}

// The device's mode, and the nodes of any device that this process may not open.
std::string Guard::state_for(const std::string& device, Pid pid) const {
  const auto found = policy_.devices.find(device);
  std::string text = found == policy_.devices.end()
                         ? "mode=off\nwhy=the config that hold-guard reads does not enforce it\n"
                         : line("mode", found->second.is_enforced ? "on" : "watch");
  text += concat("pid=", pid, "\n");
  const std::string cgroup = os::cgroup_of(pid);
  for (const auto& [node, guarded] : maps_->nodes.entries()) {
    const auto holder = maps_->grants.find(rule_for(node, cgroup));
    if (found != policy_.devices.end() && guarded.tag == found->second.tag)
      text += concat("node=", node, "\n");
    if (guarded.is_enforced != 0 && !(holder && holder->is_open != 0) &&
        !maps_->exempt.find(rule_for(guarded.tag, cgroup)))
      text += concat("closed=", node, "\n");
  }
  return text;
}

std::string Guard::refusals() const {
  std::string text;
  for (const auto& [key, refusal] : maps_->refusals.entries(256)) {
    text += concat("refusal=", key.node, " ", key.uid, " ", refusal.pid, " ", refusal.count, " ",
                   refusal.last, " ", refusal.was_enforced, "\n", line("program", program_of(key)),
                   line("cgroup", cgroup_of(refusal)));
  }
  return text;
}

}  // namespace hold::guard
