#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "base/result.hpp"
#include "base/time.hpp"
#include "format/past_hold.hpp"
#include "history/generations.hpp"
#include "os/dir.hpp"
#include "os/file.hpp"

namespace hold {

// Reads a queue's records, oldest first, a little at a time. It takes no lock and writes nothing.
class HistoryReader {
 public:
  // A file that was last written before `since` is skipped.
  static Result<HistoryReader> open(const std::string& queue, WallTime since = {},
                                    const Generations& files = kHolds);
  static HistoryReader last_bytes(const os::Dir& queue, std::uint64_t bytes);

  // Valid until the next call.
  std::optional<PastHold> next();
  std::size_t damaged_lines() const { return damaged_; }

 private:
  Result<> add_files(const os::Dir& queue, const Generations& files, WallTime since);
  bool read_more();

  std::deque<os::File> files_;
  std::uint64_t offset_ = 0;
  std::string buffer_;
  std::size_t used_ = 0;
  std::size_t damaged_ = 0;
};

}  // namespace hold
