#include "turn/salvage.hpp"

namespace hold {

Result<std::vector<Salvage::Wreck>> Salvage::clear(Cleanup cleanup) {
  std::map<Words, Share> shares;
  for (const HeldRecord& record : HeldRecord::lost_in(turn_.station->paths))
    shares[record.text.share.names] = record.text.share;
  std::vector<Wreck> wrecks;
  for (const auto& [names, share] : shares) {
    auto obstacle = TRY(clear(share, cleanup));
    if (obstacle && obstacle->ends_wait) return {{Wreck{share, *obstacle}}};
    if (obstacle) wrecks.push_back({share, std::move(*obstacle)});
  }
  return wrecks;
}

Result<std::optional<Obstacle>> Salvage::clear(const Share& share, Cleanup cleanup) {
  const DeviceLock& lock = turn_.station->lock;
  if (TRY(lock.try_acquire(share)) != nullptr) {
    return {
        Obstacle{.reason = {"busy", "another hold has the lock, and may be running the clean-up"},
                 .recheck = 20ms,
                 .needs_keeper = share.is_whole(),
                 .overtime = turn_.request.settings.cleanup_time}};
  }
  const LostHolds::Rules rules{.share = share, .force = cleanup == Cleanup::kSkip};
  Recovery& recovery = recoveries_.try_emplace(share.names, turn_, rules).first->second;
  recovery.lost_holds().put_off_cleanup(cleanup == Cleanup::kPutOff);
  auto obstacle = recovery.clear_lost_holds();
  lock.release();
  return obstacle;
}

}  // namespace hold
