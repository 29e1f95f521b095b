#include "base/escape.hpp"
#include "notify/wording.hpp"
#include "observe/occupancy.hpp"
#include "report/status.hpp"
#include "state/holder.hpp"
#include "state/measuring_flag.hpp"

namespace hold {

Result<DeviceStatus> DeviceStatus::look_at_background() {
  const auto paths = resolve_paths({kBackground});
  if (!paths) return paths.error();
  DeviceStatus status{
      .paths = *paths, .holders = find_holders(*paths, kByPid), .outsiders = CardUsers{}};
  std::erase_if(status.holders, [](const Holder& holder) { return !holder.id; });
  for (Holder& holder : status.holders) {
    holder.share = {};
    holder.limit = kForever;  // the time left depends on its pauses
    if (MeasuringFlag::is_paused(*holder.id)) status.paused_ids.push_back(*holder.id);
  }
  for (const HeldRecord& lost : HeldRecord::lost_in(*paths)) {
    status.reason = concat(quoted_label(lost.text.who.label),
                           " was lost; its account's next hold ends what it has left");
  }
  return status;
}

}  // namespace hold
