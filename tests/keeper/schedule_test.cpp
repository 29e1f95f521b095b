#include "keeper/schedule.hpp"
#include <gmock/gmock.h>

namespace hold {
namespace {

const Instant kStart{1h};

TEST(Schedule, EachTicketStartsTheLingerAnew) {
  Schedule schedule(2s, kStart);
  EXPECT_EQ(schedule.start_at(), kStart + 2s);
  schedule.queue_was_busy(kStart + 1s);
  EXPECT_EQ(schedule.start_at(), kStart + 3s);
}

TEST(Schedule, BackOffDoublesToHalfAMinuteAndAHealthyRunEndsIt) {
  Schedule schedule(0s, kStart);
  for (const auto pause :
       {250ms, 500ms, 1000ms, 2000ms, 4000ms, 8000ms, 16000ms, 30000ms, 30000ms}) {
    EXPECT_EQ(schedule.server_failed(kStart, 1s), pause);
    EXPECT_EQ(schedule.start_at(), kStart + pause);
  }
  EXPECT_EQ(schedule.server_failed(kStart, 1min), 250ms);
}

}  // namespace
}  // namespace hold
