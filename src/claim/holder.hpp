#pragma once

#include <optional>
#include <string>

#include "claim/held_record.hpp"
#include "claim/token.hpp"
#include "settings/paths.hpp"

namespace hold {

// Who has the device, for telling people.
struct Holder {
  static Holder of(const HeldRecord& record);
  static Holder of(const FoundToken& token);
  // By the held records whose owners live, oldest first, else by the token. It only looks.
  static std::vector<Holder> find_all(const Paths& paths, FoundToken::Rules rules);

  // "'bench' (alice, pid 4242) for 3m12s, 16m48s left"
  std::string describe() const;
  // "'bench' (alice) 3m12s, 16m48s left"
  std::string in_brief() const;
  Duration used() const { return std::max<Duration>(wall_now() - since, 0s); }
  // Of its limit.
  std::optional<Duration> left() const;

  std::optional<std::string> id;
  std::string label;
  std::optional<Pid> pid;
  Uid account;
  std::optional<std::string> command;
  WallTime since;
  bool is_keeper = false;
  bool is_stopped = false;
  bool is_ending = false;
  Share share{};
  Duration limit = kForever;
  Words devices{};
  std::string priority{};
  std::string other_host{};  // if it runs on one
};

}  // namespace hold
