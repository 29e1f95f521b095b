#include "format/announcement.hpp"

#include "format/fields.hpp"

namespace hold {
namespace {

KeeperFigures parse_figures(const Fields& fields) {
  const auto count = [&](std::string_view key) {
    return fields.number<std::size_t>(key).value_or(0);
  };
  return {.waiting = count("waiting"),
          .waiting_since = fields.time("waiting_since"),
          .refused = count("refused"),
          .max_away = fields.duration("max_away").value_or(kForever),
          .min_serve = fields.duration("min_serve").value_or(0s),
          .is_queued = fields.raw("queued") == "1",
          .turn_ends = fields.time("turn_ends"),
          .last_load = fields.duration("last_load"),
          .failures = count("failures"),
          .is_failing = fields.raw("failing") == "1",
          .last_failure = fields.text("last_failure").value_or(""),
          .period = {fields.time("started"), fields.time("ready"), count("requests_waited"),
                     fields.duration("longest_wait").value_or(0s)}};
}

std::string figure_lines(const KeeperFigures& figures) {
  const ServingPeriod& period = figures.period;
  return concat(
      field("waiting", figures.waiting), time_field("waiting_since", figures.waiting_since),
      field("refused", figures.refused), limit_field("max_away", figures.max_away),
      limit_field("min_serve", figures.min_serve), field("queued", figures.is_queued ? 1 : 0),
      time_field("turn_ends", figures.turn_ends),
      limit_field("last_load", figures.last_load.value_or(kForever)),
      field("failures", figures.failures), field("failing", figures.is_failing ? 1 : 0),
      field("last_failure", figures.last_failure), time_field("started", period.started),
      time_field("ready", period.ready), field("requests_waited", period.requests_waited),
      limit_field("longest_wait", period.longest_wait));
}

}  // namespace

AnnouncementText AnnouncementText::parse(std::string_view text) {
  const Fields fields = Fields::whole_lines(text);
  return {.pid = fields.number<Pid>("pid").value_or(Pid{}),
          .command = fields.text("command").value_or(""),
          .fleet = fields.text("fleet").value_or(""),
          .queue = fields.text("queue").value_or(""),
          .queue_inode = {fields.number<std::uint64_t>("queue_device").value_or(0),
                          fields.number<std::uint64_t>("queue_inode").value_or(0)},
          .state = std::string(trim(fields.text("state").value_or(""))),
          .name = fields.text("name").value_or(""),
          .members = fields.all("member"),
          .count = fields.number<std::size_t>("count").value_or(0),
          .figures = parse_figures(fields),
          .reloaded = fields.text("reloaded").value_or(""),
          .reload_error = fields.text("reload_error").value_or(""),
          .door_port = fields.number<unsigned>("door_port").value_or(0),
          .log = fields.text("log").value_or(""),
          .version = fields.text("version").value_or(""),
          .program = fields.text("program").value_or(""),
          .program_inode = {fields.number<std::uint64_t>("program_device").value_or(0),
                            fields.number<std::uint64_t>("program_inode").value_or(0)},
          .pid_namespace = fields.number<std::uint64_t>("pid_namespace").value_or(0)};
}

std::string AnnouncementText::format() const {
  constexpr std::size_t kWidth = 16;
  return concat(field("state", state + std::string(kWidth - std::min(kWidth, state.size()), ' ')),
                field("hold_format", kFormatVersion), field("pid", pid), field("fleet", fleet),
                field("queue", queue), field("queue_device", queue_inode.device),
                field("queue_inode", queue_inode.number), field("name", name),
                field("command", command), fields("member", members), field("count", count),
                field("door_port", door_port), field("log", log), field("version", version),
                field("program", program), field("program_device", program_inode.device),
                field("program_inode", program_inode.number), field("pid_namespace", pid_namespace),
                field("reload_error", reload_error), field("reloaded", reloaded),
                figure_lines(figures));
}

}  // namespace hold
