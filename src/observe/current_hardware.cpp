#include "observe/current_hardware.hpp"

#include "device/needs.hpp"
#include "os/mounts.hpp"
#include "settings/settings.hpp"

namespace hold {
namespace {

bool is_same_version(const os::FileInfo& a, const os::FileInfo& b) {
  return a.inode == b.inode && a.modified == b.modified && a.size == b.size;
}

Result<Words> configured_members(const std::string& device) {
  return TRY(resolve_settings({device, device}, TRY(Config::load()))).members;
}

}  // namespace

// A file that is missing, empty or wrong may be in the middle of an edit, and changes nothing.
Result<const Hardware*> CurrentHardware::get() {
  if (!read_) return &request_.hardware;
  TRY(os::require_answer(*request_.config_path));
  const auto info = os::info_of(*request_.config_path);
  if (info && info->size > 0 && !is_same_version(*info, *read_)) {
    read_ = *info;
    const std::string& device = request_.paths.device;
    if (const auto members = configured_members(device)) {
      Settings settings = request_.settings;
      settings.members = *members;
      changed_ = members->empty() ? Error{device + " is no longer a pool"}
                                  : Hardware::of(device, settings);
      if (*changed_ && !request_.is_script())
        changed_ = narrowed_to_needs(changed_->take(), device, settings);
    }
  }
  if (!changed_) return &request_.hardware;
  if (!*changed_) return Error{"the config has changed: " + changed_->error().message};
  return &**changed_;
}

}  // namespace hold
