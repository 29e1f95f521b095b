#pragma once

#include <list>
#include <optional>
#include <string>
#include <vector>

#include "claim/device_lock.hpp"
#include "claim/held_record.hpp"
#include "os/process.hpp"

namespace hold {

// What shows that we own the device: a held record beside each lock, and the token. The files are
// drafted while we wait, so that little is left to do at the hand-off. No destructor removes them:
// if we die, the records must stay.
class Claim {
 public:
  static Result<Claim> prepare(const Paths& paths, const DeviceLock& lock, HeldText text);

  const HeldText& text() const { return text_; }
  // The latest, where the lock file has been replaced.
  const DeviceLock& lock() const { return *lock_; }
  // The descriptors that the payload inherits, by which recovery finds it without its mark.
  Result<std::vector<os::File>> open_inherited_fds() const;
  // As the files have it, so also in the process that did not publish it.
  HeldText text_on_file() const;

  // Call with the device lock held. False if a script has just made the token; the claim is then
  // used up.
  Result<bool> publish(const Share& share, std::optional<std::string> passed = {});

  bool has_token() const;
  // For those who look.
  void note(std::string_view lines) const;
  // Makes again what has been deleted under us, as far as it can. Returns the paths of those files.
  Words repair();

  // For a keeper whose server has given the device up. Call with the device lock held.
  Result<> fall_asleep();
  // As publish(), for the same members.
  Result<bool> wake();
  bool is_asleep() const { return is_asleep_; }

  // Once the last process is gone.
  void withdraw() const;
  // When the device is not fit to be handed on: the records stay, with the survivors and these
  // lines added, and the next holder takes over.
  void abandon(const std::vector<os::Process>& survivors, std::string lines) const;

 private:
  Claim(const Paths& paths, const DeviceLock& lock, HeldText text)
      : paths_(paths), lock_(&lock), text_(std::move(text)) {}
  std::string record_name() const { return HeldRecord::name_for(text_.who.id, is_asleep_); }
  Result<> rename_records(bool is_asleep);
  static Result<os::Draft> draft_record(const os::Dir& dir, std::string_view content);
  Result<> draft_token();
  Result<> publish_files();
  Result<> publish_token();
  Result<> restore_record(const os::Dir& dir);
  void lock_again();
  void remove_token(const Share& share) const;
  void release_later_locks() const;

  const Paths& paths_;
  const DeviceLock* lock_;
  std::list<DeviceLock> later_locks_;  // taken on lock files that replaced ours
  HeldText text_;
  std::vector<os::Draft> records_;
  std::optional<os::Draft> token_;
  bool is_asleep_ = false;
};

}  // namespace hold
