#include "detach/log_reader.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "detach/capped_log.hpp"
#include "os/dir.hpp"
#include "os/fd.hpp"

namespace hold {
namespace {

constexpr std::size_t kPiece = 64 * limits::kKiB;
constexpr std::size_t kHashedBytes = 256;

std::uint64_t hash_of_end(std::string_view bytes) {
  return stable_hash(bytes.substr(bytes.size() - std::min(bytes.size(), kHashedBytes)));
}

// A cut during a read would join old bytes to new ones, so we read until two reads agree.
Result<std::string> read_between_cuts(const os::File& log, std::size_t size, std::uint64_t offset) {
  for (;;) {
    std::string bytes = TRY(log.read(size, offset));
    if (TRY(log.read(bytes.size(), offset)) == bytes) return bytes;
  }
}

// Finds the line that marks the gap. During a cut, that line is missing and is about to be
// appended, so the log's end is returned.
Result<std::uint64_t> start_of_gap(const os::File& log, std::uint64_t before) {
  const std::uint64_t end = std::min(before, log.info().size);
  for (std::uint64_t offset = 0; offset < end; offset += kPiece) {
    const std::string bytes = TRY(log.read(kPiece + CappedLog::kGapStart.size(), offset));
    if (const std::size_t at = bytes.find(CappedLog::kGapStart); at != std::string::npos)
      return offset + at;
  }
  return end;
}

}  // namespace

Result<bool> print_next_piece(const std::string& path, LogPlace& place) {
  const auto log = TRY(os::Dir::open(parent_of(path))).open_to_read(name_of(path));
  if (!log) return log.failed_with(ENOENT) ? Result<bool>(false) : log.error();
  for (;;) {
    // One read gets both the new bytes and the old ones that show whether the place still exists.
    const std::size_t old_size = std::min<std::uint64_t>(place.offset, kHashedBytes);
    const std::string bytes =
        TRY(read_between_cuts(*log, old_size + kPiece, place.offset - old_size));
    const std::string_view old_bytes = std::string_view(bytes).substr(0, old_size);
    const bool has_changed =
        place.hash_of_last_bytes != 0 && place.hash_of_last_bytes != hash_of_end(old_bytes);
    if (old_bytes.size() < old_size || has_changed) {
      place = {TRY(start_of_gap(*log, place.offset))};
      continue;
    }
    const std::string_view new_bytes = std::string_view(bytes).substr(old_size);
    if (!new_bytes.empty()) TRY(os::print(new_bytes));
    place = {place.offset + new_bytes.size(), hash_of_end(bytes)};
    return !new_bytes.empty();
  }
}

}  // namespace hold
