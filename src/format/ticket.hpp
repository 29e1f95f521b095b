#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/time.hpp"
#include "base/units.hpp"

namespace hold {

// A ticket is named "<stamp>.<safe label>". The stamp is nanoseconds since the epoch in 20 digits,
// so that the order of names is the order of the queue.
using Stamp = std::uint64_t;
std::string ticket_name(Stamp stamp, std::string_view label);
std::optional<Stamp> stamp_of(std::string_view name);

// The scripts write and read four lines, in which we turn control characters into '_':
//
//   pid=4242
//   label=bench
//   cmd=./bench --fast
//   enqueued=2026-12-25T09:51:19+00:00
//
// Ours go on with percent-encoded fields:
//
//   hold_format=1
//   id=7k2m9x4q1c
//   pid_namespace=4026531836
//   exact_label=a%0ab        only if `label` lost something
//   gate=...                 appended when a gate keeps it back; the last one counts
//   first=1                  appended when it starts with no live ticket before it
struct TicketText {
  static TicketText parse(std::string_view text);
  std::string format(WallTime enqueued) const;
  static std::string gate_line(std::string_view reason);
  static std::string was_first_line();

  std::optional<Pid> pid{};
  std::string label{};
  std::string command{};
  std::optional<int> version{};  // none in a script's
  std::string id{};
  std::uint64_t pid_namespace = 0;
  std::string gate{};
  bool was_first = false;
};

}  // namespace hold
