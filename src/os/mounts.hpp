#pragma once

#include <string>

#include "base/result.hpp"
#include "base/time.hpp"
#include "os/file.hpp"

namespace hold::os {

// A call on a dead network mount never returns. So while others wait for us, a path that the user
// chose is touched only once its file system has answered a thread that we need not wait for.

// Fails with ETIMEDOUT if it does not answer. The root and local disks cost no thread.
Result<> require_answer(const std::string& path, Duration timeout = 1s);
// Whether it is known, without asking any file system, that touching it cannot hang.
bool is_plainly_local(const std::string& path);
// As require_answer(), for an open file.
bool answers(int fd);

bool is_on_a_network(const std::string& path);
bool has_no_space(const std::string& path);
// Sets aside disk space for that many more bytes, so that appending them works on a full disk.
// A file system that cannot do this is no error.
Result<> reserve_space(const File& file, std::size_t bytes);

}  // namespace hold::os
