#pragma once

#include <functional>
#include "base/back_off.hpp"
#include "turn/sweep.hpp"
#include "turn/turn.hpp"

namespace hold {

// Deals with the held records that have no owner: ends their processes, writes their history, runs
// their clean-up and removes them. Each step can be done again, since we too may be killed.
class LostHolds {
 public:
  struct Rules {
    std::optional<std::string> only_id{};
    Share share{};       // the lock is held for this, and only records that overlap it count
    bool force = false;  // no clean-up, and no waiting for what is not proved to be there
  };

  LostHolds(const Turn& turn, Rules rules)
      : turn_(turn), station_(*turn.station), rules_(std::move(rules)), sweep_(turn) {}

  void set_share(Share share) { rules_.share = std::move(share); }
  const Share& share() const { return rules_.share; }
  // While others of a pool serve, nobody should wait for a broken member's clean-up.
  void put_off_cleanup(bool is_put_off) { is_cleanup_put_off_ = is_put_off; }

  // Call with the device lock held. Returns what still stands in the way. No clean-up runs while
  // `another_owner` finds one.
  Result<std::optional<Obstacle>> clear(
      const std::function<std::optional<Obstacle>()>& another_owner);

 private:
  struct Found {
    HeldRecord record;
    const os::Dir* dir;
  };

  Result<std::vector<Found>> find() const;
  void settle(const Found& found);
  bool belongs_in_our_history(const Found& found) const;
  Result<std::optional<Obstacle>> clean_up_after(const HeldText& hold);

  const Turn& turn_;
  const Station& station_;
  Rules rules_;
  Sweep sweep_;
  Words settled_;  // paths of records

  bool is_cleanup_put_off_ = false;
  BackOff back_off_;
  Instant next_cleanup_{};
  std::string last_failure_;
};

// The history record of a hold that did not write its own.
Record lost_record(const HeldText& hold, Uid account);

}  // namespace hold
