#include "format/announcement.hpp"

#include "format/fields.hpp"

namespace hold {

AnnouncementText AnnouncementText::parse(std::string_view text) {
  const Fields fields = Fields::whole_lines(text);
  return {.pid = fields.number<Pid>("pid").value_or(Pid{}),
          .command = fields.text("command").value_or(""),
          .fleet = fields.text("fleet").value_or(""),
          .queue = fields.text("queue").value_or(""),
          .queue_inode = {fields.number<std::uint64_t>("queue_device").value_or(0),
                          fields.number<std::uint64_t>("queue_inode").value_or(0)},
          .state = std::string(trim(fields.text("state").value_or("")))};
}

std::string AnnouncementText::state_line() const {
  constexpr std::size_t kWidth = 16;
  return field("state", state + std::string(kWidth - std::min(kWidth, state.size()), ' '));
}

std::string AnnouncementText::format() const {
  return concat(state_line(), field("hold_format", kFormatVersion), field("pid", pid),
                field("command", command), field("fleet", fleet), field("queue", queue),
                field("queue_device", queue_inode.device),
                field("queue_inode", queue_inode.number));
}

}  // namespace hold
