#pragma once

#include "base/result.hpp"
#include "base/text.hpp"

namespace hold {

// The list of --each. Blank lines and comments are left out, and the other lines are data.
struct JobList {
  // From a file, or from stdin for "-".
  static Result<JobList> read(const std::string& path);
  // About what was left out, and about lines that may not be what their writer meant.
  Words notices() const;

  Words lines;
  std::size_t comments = 0;
};

}  // namespace hold
