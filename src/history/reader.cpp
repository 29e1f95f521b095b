#include "history/reader.hpp"

#include "base/limits.hpp"

namespace hold {

Result<HistoryReader> HistoryReader::open(const std::string& queue, WallTime since,
                                          const Generations& files) {
  HistoryReader reader;
  const auto dir = os::Dir::open(queue);
  if (!dir && !dir.failed_with(ENOENT)) return dir.error();
  if (dir) TRY(reader.add_files(*dir, files, since));
  return reader;
}

HistoryReader HistoryReader::last_bytes(const os::Dir& queue, std::uint64_t bytes) {
  HistoryReader reader;
  auto file = queue.open_to_read(kHolds.current());
  const std::uint64_t size = file ? file->info().size : 0;
  if (file) reader.files_.push_back(file.take());
  reader.offset_ = size - std::min(size, bytes);
  return reader;
}

// The current file is opened first: if it is rotated meanwhile, it turns up among the others.
Result<> HistoryReader::add_files(const os::Dir& queue, const Generations& files, WallTime since) {
  auto current = queue.open_to_read(files.current());
  if (current.failed_with(EACCES)) return current.error();
  for (const std::string& name : files.earlier(queue)) {
    auto file = queue.open_to_read(name);
    if (file.failed_with(EACCES)) return file.error();
    if (file && current && file->inode() == current->inode()) current = Error{};
    if (file && file->info().modified >= since) files_.push_back(file.take());
  }
  if (current) files_.push_back(current.take());
  return {};
}

bool HistoryReader::read_more() {
  if (files_.empty()) return false;
  buffer_.erase(0, std::exchange(used_, 0));
  if (buffer_.size() > limits::kMiB) buffer_ = "?";  // longer than any record
  const std::string chunk = files_.front().read(32 * limits::kKiB, offset_).value_or("");
  offset_ += chunk.size();
  buffer_ += chunk.empty() ? "\n" : chunk;
  if (chunk.empty()) {
    files_.pop_front();
    offset_ = 0;
  }
  return true;
}

std::optional<PastHold> HistoryReader::next() {
  for (;;) {
    const std::size_t end = buffer_.find('\n', used_);
    if (end == std::string::npos) {
      if (read_more()) continue;
      return std::nullopt;
    }
    const std::string_view line = std::string_view(buffer_).substr(used_, end - used_);
    used_ = end + 1;
    if (auto hold = PastHold::parse(line)) return hold;
    if (!line.empty()) ++damaged_;
  }
}

}  // namespace hold
