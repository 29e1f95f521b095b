#pragma once

#include <vector>

#include "base/result.hpp"
#include "base/text.hpp"

// toml++ stays behind this header, because it is slow to compile.
namespace hold {

struct TomlItem {
  enum class Kind { kTable, kScalar, kList };

  Words path;  // {"device", "npu", "time"}
  Kind kind;
  Words values;  // as text
  unsigned line;
};

// Every table and key, a table before its content. An error begins with its line number.
Result<std::vector<TomlItem>> parse_toml(std::string_view text);

}  // namespace hold
