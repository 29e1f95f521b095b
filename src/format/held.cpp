#include "format/held.hpp"

#include <algorithm>

#include "format/fields.hpp"
#include "os/mark.hpp"
#include "os/system.hpp"

namespace hold {
namespace {

std::optional<WallTime> time_in(const Fields& fields, std::string_view key) {
  return parse_epoch(fields.raw(key).value_or(""), 1ns);
}

std::optional<Survivor> parse_survivor(std::string_view text) {
  const auto parts = split(text, ':');
  if (parts.size() != 2) return std::nullopt;
  const auto pid = parse_number<Pid>(parts[0]);
  const auto start = parse_number<std::uint64_t>(parts[1]);
  return pid && start ? std::optional(Survivor{*pid, *start}) : std::nullopt;
}

}  // namespace

HeldText HeldText::parse(std::string_view text) {
  const Fields fields = Fields::whole_lines(text);
  HeldText held{.who = {.id = fields.text("id").value_or(""),
                        .device = fields.text("device").value_or(""),
                        .label = fields.text("label").value_or(""),
                        .command = fields.all("arg"),
                        .pid = fields.number<Pid>("pid").value_or(Pid{}),
                        .enqueued = time_in(fields, "enqueued").value_or(WallTime{})},
                .boot = fields.text("boot").value_or(""),
                .pid_namespace = fields.number<std::uint64_t>("pid_namespace").value_or(0),
                .queue = fields.text("queue").value_or(""),
                .token = fields.text("token").value_or(""),
                .private_token = fields.raw("private_token") == "1",
                .keeper = fields.raw("keeper") == "1",
                .cleanup = fields.raw("cleanup") == "1",
                .spare = fields.all("spare"),
                .started = time_in(fields, "started"),
                .guardian = fields.number<Pid>("guardian").value_or(Pid{}),
                .token_line = fields.text("token_line").value_or("")};
  for (const std::string& value : fields.all("mark")) {
    const auto mark = parse_number<Mark>(value);
    if (mark && os::is_mark(*mark)) held.marks.push_back(*mark);
  }
  for (const std::string& value : fields.all("survivor")) {
    if (const auto survivor = parse_survivor(value)) held.survivors.push_back(*survivor);
  }
  for (const std::string& value : fields.all("suspect")) {
    if (const auto suspect = parse_survivor(value)) held.suspects.push_back(*suspect);
  }
  held.recorded = fields.raw("recorded") == "1";
  if (const Words reasons = fields.all("blocked"); !reasons.empty()) held.blocked = reasons.back();
  return held;
}

std::string HeldText::format() const {
  std::string text = concat(field("hold_format", kFormatVersion), field("id", who.id),
                            field("device", who.device), field("label", who.label));
  for (const std::string& word : who.command) text += field("arg", word);
  text += concat(field("pid", who.pid), field("enqueued", who.enqueued.time_since_epoch() / 1ns),
                 field("boot", boot), field("pid_namespace", pid_namespace), field("queue", queue),
                 field("token", token), field("private_token", private_token ? 1 : 0),
                 field("keeper", keeper ? 1 : 0), field("cleanup", cleanup ? 1 : 0));
  for (const std::string& program : spare) text += field("spare", program);
  for (const Mark mark : marks) text += mark_line(mark);
  text += start_lines();
  for (const Survivor survivor : survivors) text += survivor_line(survivor);
  for (const Survivor suspect : suspects) text += suspect_line(suspect);
  if (recorded) text += recorded_line();
  return blocked ? text + blocked_line(*blocked) : text;
}

std::string HeldText::start_lines() const {
  if (!started) return "";
  return concat(field("started", started->time_since_epoch() / 1ns), field("guardian", guardian),
                field("token_line", token_line));
}

std::string HeldText::mark_line(Mark mark) {
  return field("mark", mark);
}

std::string HeldText::survivor_line(Survivor survivor) {
  return field("survivor", concat(survivor.pid, ":", survivor.start_ticks));
}

std::string HeldText::suspect_line(Survivor suspect) {
  return field("suspect", concat(suspect.pid, ":", suspect.start_ticks));
}

std::string HeldText::recorded_line() {
  return field("recorded", 1);
}

std::string HeldText::blocked_line(std::string_view reason) {
  return field("blocked", reason);
}

bool HeldText::is_from_another_boot() const {
  const std::string current = os::boot_id();
  return !boot.empty() && !current.empty() && boot != current;
}

bool HeldText::has_mark(std::optional<Mark> mark) const {
  return mark && std::ranges::find(marks, *mark) != marks.end();
}

}  // namespace hold
