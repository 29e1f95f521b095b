#include "guard/filter.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "os/file.hpp"
#include "os/guard_socket.hpp"

asm(".section .rodata; .balign 8; filter_begin: .incbin \"" HOLD_FILTER
    "\"; filter_end: .previous");
extern "C" const char filter_begin[], filter_end[];

namespace hold::guard {
namespace {

constexpr const char* kProgram = "hold_guard";

os::Fd root_cgroup() {
  return os::Fd(open(os::kCgroups, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

Result<std::vector<os::Fd>> attached_filters() {
  std::array<__u32, 64> ids{};
  __u32 count = ids.size();
  __u32 flags = 0;
  if (bpf_prog_query(root_cgroup().get(), BPF_CGROUP_DEVICE, 0, &flags, ids.data(), &count) != 0)
    return os::failure("list the BPF programs of", os::kCgroups);
  std::vector<os::Fd> ours;
  for (const __u32 id : std::span(ids).first(count)) {
    os::Fd program(bpf_prog_get_fd_by_id(id));
    bpf_prog_info info{};
    __u32 size = sizeof info;
    if (bpf_obj_get_info_by_fd(program.get(), &info, &size) != 0)
      return os::failure("look at", concat("BPF program ", id));
    if (std::strcmp(info.name, kProgram) == 0) ours.push_back(std::move(program));
  }
  return ours;
}

Result<> detach(const std::vector<os::Fd>& programs) {
  for (const os::Fd& program : programs) {
    if (bpf_prog_detach2(program.get(), root_cgroup().get(), BPF_CGROUP_DEVICE) != 0 &&
        errno != ENOENT)
      return os::failure("detach", "the BPF program");
  }
  return {};
}

std::string path_of(const Rule& rule) {
  return {rule.path, rule.bits / 8 - sizeof rule.subject};
}

}  // namespace

Rule rule_for(std::uint32_t subject, std::string_view path) {
  Rule rule{0, subject, {}};
  rule.bits = static_cast<__u32>(8 * (sizeof subject + path.copy(rule.path, kPathSize)));
  return rule;
}

Grants Maps::all_grants() const {
  Grants all;
  for (const auto& [rule, holder] : grants.entries())
    all.push_back({path_of(rule), rule.subject, holder});
  return all;
}

Result<> Maps::apply(const Policy& policy) const {
  std::set<std::pair<std::uint32_t, std::string>> rules;
  std::map<std::uint32_t, GuardedNode> guarded;
  Nodes in_doubt;
  for (const auto& [name, device] : policy.devices) {
    if (device.is_in_doubt) in_doubt.insert(device.tag);
    for (const std::string& path : device.exempt) rules.emplace(device.tag, path);
    for (const Policy::Member& member : device.members) {
      for (const std::uint32_t node : member.nodes) {
        if (guarded[node].is_enforced == 0) guarded[node] = {device.tag, device.is_enforced};
      }
    }
  }
  for (const auto& [tag, path] : rules) TRY(exempt.set(rule_for(tag, path), 1));
  for (const auto& [node, value] : guarded) TRY(nodes.set(node, value));
  for (const auto& [node, value] : nodes.entries()) {
    if (!guarded.contains(node) && !in_doubt.contains(value.tag)) nodes.erase(node);
  }
  for (const auto& [rule, value] : exempt.entries()) {
    if (!rules.contains({rule.subject, path_of(rule)})) exempt.erase(rule);
  }
  return {};
}

Result<> attach_filter() {
  TRY(os::require_cgroups_and_bpf());
  const std::vector<os::Fd> earlier = TRY(attached_filters());
  bpf_object_open_opts options{};
  options.sz = sizeof options;
  options.pin_root_path = kPins;
  const std::unique_ptr<bpf_object, void (*)(bpf_object*)> object(
      bpf_object__open_mem(filter_begin, static_cast<std::size_t>(filter_end - filter_begin),
                           &options),
      bpf_object__close);
  const __u64 root = TRY(os::info_of(os::kCgroups)).inode.number;
  if (!object ||
      bpf_map__set_initial_value(bpf_object__find_map_by_name(object.get(), ".rodata"), &root,
                                 sizeof root) != 0 ||
      bpf_object__load(object.get()) != 0)
    return Error{os::failure("load", "the BPF program").message +
                 "; it needs Linux 5.14 with CONFIG_CGROUP_BPF and CONFIG_DEBUG_INFO_BTF"};
  const int program = bpf_program__fd(bpf_object__find_program_by_name(object.get(), kProgram));
  const std::string pin = path_in(kPins, kProgram);
  unlink(pin.c_str());
  if (bpf_obj_pin(program, pin.c_str()) != 0) return os::failure("pin", pin);
  if (bpf_prog_attach(program, root_cgroup().get(), BPF_CGROUP_DEVICE, BPF_F_ALLOW_MULTI) != 0)
    return os::failure("attach the BPF program to", os::kCgroups);
  return detach(earlier);
}

bool is_filter_attached() {
  return os::info_of(path_in(kPins, "grants")) && !attached_filters().value_or({}).empty();
}

Result<> detach_filter() {
  return detach(TRY(attached_filters()));
}

}  // namespace hold::guard
