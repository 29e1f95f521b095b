#pragma once

#include <optional>
#include <string>

#include "os/file.hpp"

// Which symbolic links we follow, so that another account cannot redirect what we write. A path is
// walked by descriptors, so nothing can be swapped between the check and the use.
namespace hold::os {

// Another account's link is followed only to a directory of that same account, where it could have
// written anyway. Root asks that of every link in `path`, and other accounts of the last part only.
Result<Fd> open_directory(const std::string& path);

// Where a file is to be written.
struct Destination {
  // Follows the links that this account or root has made, and stops at any other.
  static Result<Destination> of(const std::string& path);

  // Whether another account may have put this here so that we write through it: a link, or for root
  // also a FIFO or a file with a second hard link.
  bool is_planted() const;
  // Opens what is there now, and fails if that is planted. `flags` must not truncate.
  Result<File> open(int flags, mode_t mode) const;

  std::string path;  // as the caller wrote it
  Fd directory;
  std::string name;
  std::optional<FileInfo> found{};  // what has that name, if anything
  bool is_a_descriptor = false;     // of this process, such as /dev/stdout or /dev/fd/3
};

}  // namespace hold::os
