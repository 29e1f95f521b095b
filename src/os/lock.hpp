#pragma once

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <memory>

#include "base/time.hpp"
#include "os/file.hpp"

// Open-file-description locks. A lock belongs to the opened file, so it is shared across fork,
// ends when the last process that has the file open is gone, and is freed for all of them by one
// unlock.
namespace hold::os {

struct Bytes {
  bool operator==(const Bytes&) const = default;

  off_t first;
  off_t count;
};
constexpr Bytes kAllBytes{0, 0};

enum class Lock { kShared, kExclusive };

// False if another holds it.
Result<bool> try_lock(const File& file, Bytes bytes, Lock kind);
Result<bool> lock_within(const File& file, Bytes bytes, Lock kind, Duration timeout);
void unlock(const File& file, Bytes bytes);

// Whether taking `kind` would have to wait. If the kernel cannot tell, it would.
bool would_block(const File& file, Bytes bytes, Lock kind);

// The bytes of another's lock that has this one.
std::optional<Bytes> lock_over(const File& file, off_t byte);

// flock(2) stands apart from those locks, and is exclusive also on a file that we may only read.
bool try_flock(const File& file, Lock kind = Lock::kExclusive);
void end_flock(const File& file);

// A flock(2) lock or a process that sleeps for one, as far as /proc tells.
struct Flock {
  static std::vector<Flock> all();
  // On that process's descriptors, whoever took them.
  static std::vector<Flock> open_in(Pid process);

  std::string file;  // "MAJOR:MINOR:INODE", where the device need not be the one that stat(2) gives
  Pid pid;           // that took it, and may have ended since
  bool is_waiting;
};

// The same for one file.
struct Flockers {
  static Flockers of(Inode file);

  std::vector<Pid> holders;
  bool has_waiter = false;
};

// Sleeps on a lock in a helper thread, since the kernel gives no descriptor to poll for one.
// Nobody may fork while one exists.
class LockSleeper {
 public:
  // Without `bytes`, on its flock(2).
  static Result<std::unique_ptr<LockSleeper>> start(const File& file, std::optional<Bytes> bytes,
                                                    Lock kind);
  LockSleeper(const LockSleeper&) = delete;
  // Gives the lock back unless keep() was called: a sleep that is cut short may have got it.
  ~LockSleeper();

  // Readable once the sleep is over.
  int fd() const { return woken_.get(); }
  bool has_woken() const { return finished_; }
  // Call when fd() is readable.
  void keep() { kept_ = true; }

 private:
  LockSleeper(const File& file, std::optional<Bytes> bytes, Lock kind)
      : file_(file), bytes_(bytes), kind_(kind) {}
  static void* sleep(void* self);

  const File& file_;
  std::optional<Bytes> bytes_;
  Lock kind_;
  Fd woken_;
  std::optional<pthread_t> thread_;
  struct sigaction previous_action_ {};
  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> finished_ = false;
  bool kept_ = false;
};

}  // namespace hold::os
