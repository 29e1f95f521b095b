#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "guard/rules.hpp"
#include "os/fd.hpp"

// The BPF program and its maps. They are pinned, and stay in force without us.
namespace hold::guard {

constexpr const char* kPins = "/sys/fs/bpf/hold-guard";

template <class Key, class Value>
class Map {
 public:
  explicit Map(const char* name) : fd_(bpf_obj_get(concat(kPins, "/", name).c_str())) {}

  std::optional<Value> find(const Key& key) const {
    Value value;
    return bpf_map_lookup_elem(fd_.get(), &key, &value) == 0 ? std::optional(value) : std::nullopt;
  }
  // The filter changes some maps meanwhile, and a walk then begins again.
  std::vector<std::pair<Key, Value>> entries(std::size_t most = 65536) const {
    std::vector<std::pair<Key, Value>> all;
    Key key;
    for (const Key* last = nullptr; most-- > 0 && bpf_map_get_next_key(fd_.get(), last, &key) == 0;
         last = &key) {
      if (const auto value = find(key)) all.emplace_back(key, *value);
    }
    return all;
  }
  Result<> set(const Key& key, const Value& value) const {
    if (bpf_map_update_elem(fd_.get(), &key, &value, BPF_ANY) == 0) return {};
    return os::failure("update", "a BPF map");
  }
  void erase(const Key& key) const { bpf_map_delete_elem(fd_.get(), &key); }

 private:
  os::Fd fd_;
};

Rule rule_for(std::uint32_t subject, std::string_view path);

struct Maps {
  Grants all_grants() const;
  Result<> store(const Grant& grant) const {
    return grants.set(rule_for(grant.subject, grant.path), grant.holder);
  }
  // What stays in force is never missing meanwhile.
  Result<> apply(const Policy& policy) const;

  Map<std::uint32_t, GuardedNode> nodes{"nodes"};
  Map<Rule, Holder> grants{"grants"};
  Map<Rule, std::uint32_t> exempt{"exempt"};
  Map<ProcessKey, std::uint32_t> readers{"readers"};
  Map<RefusalKey, Refusal> refusals{"refusals"};
};

// It takes over the maps of an earlier one, and then takes that one off.
Result<> attach_filter();
bool is_filter_attached();
// Whatever has become of the pins.
Result<> detach_filter();

}  // namespace hold::guard
