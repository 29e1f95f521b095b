#pragma once

#include "notify/progress_log.hpp"
#include "os/dir.hpp"
#include "os/process.hpp"

namespace hold {

// The scripts' note of processes that could not be killed: written for them, and read out once.
void leave_note_of(const std::vector<os::Process>& survivors, const os::Dir& queue);
void read_out_note(const os::Dir& queue, const ProgressLog& log);

}  // namespace hold
