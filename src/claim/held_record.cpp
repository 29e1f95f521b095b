#include "claim/held_record.hpp"

#include "base/limits.hpp"

namespace hold {
namespace {

constexpr std::string_view kPrefix = "held.";

}  // namespace

std::string HeldRecord::name_for(std::string_view id) {
  return concat(kPrefix, id);
}

// We always write a record as a plain file that all can read, so anything else is junk.
std::vector<HeldRecord> HeldRecord::all_in(const os::Dir& dir) {
  std::vector<HeldRecord> records;
  for (const std::string& name : dir.names_starting(kPrefix)) {
    auto file = dir.open_to_read(name);
    if (!file) continue;
    HeldText text = HeldText::parse(file->read(limits::kHeldRecord).value_or(""));
    records.push_back({file.take(), std::move(text)});
  }
  return records;
}

std::vector<HeldRecord> HeldRecord::all_in(const Words& directories) {
  std::vector<HeldRecord> records;
  for (const std::string& path : directories) {
    const auto dir = os::Dir::open(path);
    if (!dir) continue;
    for (HeldRecord& record : all_in(*dir)) records.push_back(std::move(record));
  }
  return records;
}

}  // namespace hold
