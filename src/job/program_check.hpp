#pragma once

#include "base/text.hpp"

namespace hold {

// A mistyped program should be reported at once, and not after hours in the queue.
struct MissingProgram {
  std::string warning() const;

  std::string name;
  std::string error;
  bool may_yet_be_built;  // it was given by its path, which an earlier job may create
};

// Searching a network mount takes a helper process, which only a job that will wait can afford.
enum class SearchIn { kLocalDisks, kAllMounts };

// Nothing if the program is there, or if that is unknown. `assignments` are the command's own
// NAME=value words, which may set PATH.
std::optional<MissingProgram> find_missing_program(const std::string& name,
                                                   const Words& assignments, SearchIn where);

}  // namespace hold
