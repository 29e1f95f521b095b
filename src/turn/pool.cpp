#include "turn/pool.hpp"

#include "base/escape.hpp"
#include "os/mounts.hpp"
#include "settings/settings.hpp"
#include "turn/cleanup.hpp"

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
    }
  }
  if (!changed_) return &request_.hardware;
  if (!*changed_) return Error{"the config has changed: " + changed_->error().message};
  return &**changed_;
}

void Shortage::add(const Member& member, const Obstacle& why) {
  const std::string& id = member.share.members[0];
  const bool is_unusable = why.is_own_gate || why.lets_others_pass || why.reason.needs_a_person;
  Words& reasons = is_unusable ? unusable_ : in_use_;
  // Only the first is told, and a keeper would yield.
  const bool goes_first = !is_unusable && !why.needs_keeper && in_use_.size() == with_keepers_;
  reasons.insert(goes_first ? reasons.begin() : reasons.end(),
                 concat("member ", id, why.is_own_gate ? ": " : " is ", why.reason.told()));
  out_of_order_ += why.reason.needs_a_person ? 1 : 0;
  obstacle_.reason.key += concat(id, " ", why.reason.key, " ");
  obstacle_.recheck = std::min(obstacle_.recheck, why.recheck);
  with_keepers_ += why.needs_keeper ? 1 : 0;
  soon_free_ += why.overtime > 0s ? 1 : 0;
  overtime_ = std::max(overtime_, why.overtime);
  obstacle_.is_fleeting = obstacle_.is_fleeting && why.is_fleeting;
  if (why.ends_wait) obstacle_.ends_wait = why.ends_wait;
}

Obstacle Shortage::conclude(std::size_t free, std::size_t needed) {
  const std::size_t lacking = unusable_.size() + in_use_.size();
  Words told;
  for (const Words* reasons : {&unusable_, &in_use_}) {
    if (!reasons->empty()) told.push_back(reasons->front());
  }
  if (lacking > told.size())
    told.push_back(concat(lacking - told.size(), " more in `hold status`"));
  obstacle_.reason.text =
      concat("it needs ", needed, needed == 1 ? " member" : " members", " and ", free,
             free == 1 ? " is" : " are", " free: ", shorten(join(told, "; "), 1000));
  obstacle_.reason.needs_a_person = free + lacking - out_of_order_ < needed;
  obstacle_.lets_others_pass = free + in_use_.size() < needed;
  if (obstacle_.lets_others_pass) obstacle_.recheck = std::min(obstacle_.recheck, kGatePoll);
  obstacle_.needs_keeper = free + with_keepers_ >= needed;
  if (free + soon_free_ >= needed) obstacle_.overtime = overtime_;
  return obstacle_;
}

std::optional<Reason> lacks_sound_members(const Request& request, const Paths& paths) {
  if (!request.hardware.is_pool()) return std::nullopt;
  const std::size_t needed =
      request.takes_members() ? request.hardware.count : request.hardware.members.size();
  std::vector<Member> sound = request.hardware.members;
  for (const HeldRecord& record : HeldRecord::lost_in(paths)) {
    const HeldText& hold = record.text;
    if (!hold.blocked || !hold.needs_cleanup()) continue;
    std::erase_if(sound, [&](const Member& member) { return hold.share.overlaps(member.share); });
    if (sound.size() < needed) {
      return Reason{.key = "blocked",
                    .text = concat("member ", shorten(join(hold.share.members, ","), 200),
                                   " is blocked ", why_blocked(hold)),
                    .needs_a_person = true};
    }
  }
  return std::nullopt;
}

}  // namespace hold
