#pragma once

#include <linux/types.h>

// What the filter in the kernel and hold-guard share. A node is a device number, with the major
// number above the minor's bits. A device's tag fits into those bits, and so is no node.

enum { kMinorBits = 20 };
enum { kPathSize = 252 };  // all that a key of an LPM trie has room for

// It matches every process whose cgroup begins with `path`. A whole name ends in a slash.
struct Rule {
  __u32 bits;
  __u32 subject;  // a node, or a device's tag
  char path[kPathSize];
};

struct GuardedNode {
  __u32 tag;
  __u32 is_enforced;  // or only watched
};

struct ProcessKey {
  __u64 pid;
  __u64 start_ticks;
};

enum { kReaderAlone = 1, kReaderWithChildren = 2 };

enum GrantKind {
  kForCommand,
  kForSleeper,  // a server that lives on without the lock
  kForLease,    // its processes are not the hold's to end
};

// The filter reads only `is_open`. The rest lets hold-guard go on after a restart.
struct Holder {
  struct ProcessKey process;
  __u64 lock_device;
  __u64 lock_inode;
  __u64 lock_byte;  // of one of its members
  __u32 lock_fd;
  __u32 guest;  // the account that may join a lease
  __u32 kind;
  __u32 is_open;
};

struct RefusalKey {
  __u32 node;
  __u32 uid;
  char program[16];
};

struct Refusal {
  __u64 count;
  __u64 last;  // as CLOCK_MONOTONIC, in nanoseconds
  __u32 pid;
  __u32 was_enforced;
  struct Rule cgroup;
};
