#include "claim/held_record.hpp"

#include <cerrno>
#include "base/limits.hpp"

namespace hold {
namespace {

constexpr std::string_view kPrefix = "held.";

}  // namespace

std::string HeldRecord::name_for(std::string_view id) {
  return concat(kPrefix, id);
}

// We always write a record as a plain file that all can read, so anything else is junk.
Result<std::vector<HeldRecord>> HeldRecord::all_in(const os::Dir& dir) {
  std::vector<HeldRecord> records;
  for (const std::string& name : TRY(dir.names_starting(kPrefix))) {
    auto opened = dir.open_to_read(name);
    if (opened.failed_with(ENOENT) || opened.failed_with(ELOOP) || opened.failed_with(EACCES))
      continue;
    os::File file = TRY(std::move(opened));
    HeldText text = HeldText::parse(TRY(file.read(limits::kHeldRecord)));
    records.push_back({std::move(file), std::move(text)});
  }
  return records;
}

std::vector<HeldRecord> HeldRecord::all_in(const Words& directories) {
  std::vector<HeldRecord> records;
  for (const std::string& path : directories) {
    const auto dir = os::Dir::open(path);
    if (!dir) continue;
    for (HeldRecord& record : all_in(*dir).value_or({})) records.push_back(std::move(record));
  }
  return records;
}

std::vector<HeldRecord> HeldRecord::lost_in(const Paths& paths) {
  std::vector<HeldRecord> records = all_in(paths.lock_directories());
  std::erase_if(records, [](const HeldRecord& record) { return record.has_owner(); });
  return records;
}

}  // namespace hold
