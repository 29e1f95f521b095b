#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.hpp"
#include "base/time.hpp"

namespace hold {

// A line of the history, read in place. Only the top level is split up, and a member is decoded
// when it is asked for: building each record as a tree would take ten times as long.
class PastHold {
 public:
  // Nothing for a line that is torn or junk. The text must outlive the result.
  static std::optional<PastHold> parse(std::string_view line);

  std::string_view line() const { return line_; }
  std::string text(std::string_view key) const;
  Words words(std::string_view key) const;
  bool is_true(std::string_view key) const { return raw(key) == "true"; }
  std::optional<double> number(std::string_view key) const;
  std::optional<Duration> duration(std::string_view key) const;
  std::optional<WallTime> time(std::string_view key) const;
  // When it ended, or failing that the last time that it has.
  WallTime ended() const;

 private:
  static std::optional<PastHold> split_up(std::string_view line);
  std::string_view raw(std::string_view key) const;

  std::string_view line_;
  std::array<std::pair<std::string_view, std::string_view>, 48> members_;
  std::size_t count_ = 0;
};

}  // namespace hold
