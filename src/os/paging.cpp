#include "os/paging.hpp"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

#include "base/limits.hpp"
#include "os/system.hpp"

// The linker's. Without cli/hot_code.ld the last is null.
// NOLINTNEXTLINE(*-reserved-identifier, cert-dcl*, readability-identifier-naming)
extern "C" [[gnu::weak]] const char __executable_start, hold_usual_code_end;

namespace hold::os {
namespace {

// From Linux 5.14 on. Before that, the faults just come later.
constexpr int kPopulateRead = 22;
constexpr int kPopulateWrite = 23;

void populate(const void* end, std::uintptr_t bytes, int advice) {
  const std::uintptr_t first = (reinterpret_cast<std::uintptr_t>(end) - bytes) & ~(page_size() - 1);
  madvise(reinterpret_cast<void*>(first), bytes, advice);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

void page_in() {
  if (&hold_usual_code_end != nullptr)
    populate(&hold_usual_code_end,
             static_cast<std::uintptr_t>(&hold_usual_code_end - &__executable_start),
             kPopulateRead);
  populate(__builtin_frame_address(0), 24 * limits::kKiB, kPopulateWrite);
  populate(sbrk(0), 56 * limits::kKiB, kPopulateWrite);
}

void give_back_memory() {
  malloc_trim(0);
}

}  // namespace hold::os
