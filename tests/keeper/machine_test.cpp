#include "keeper/machine.hpp"
#include "support/box.hpp"

namespace hold::test {
namespace {

using KState = KeeperState;
using KOrder = hold::Machine::Order;

class Clocked : public testing::Test {
 protected:
  KOrder after_a(Duration time, hold::Machine::Inputs inputs = {}) {
    return machine.decide(clock += time, inputs);
  }
  void serve() {
    ASSERT_EQ(after_a(2s), KOrder::kLaunch);
    machine.server_started(clock);
    machine.server_is_ready(clock);
    ASSERT_EQ(machine.state(), KState::kServing);
  }

  static constexpr hold::Machine::Inputs kTicket{.is_wanted = true};
  Instant clock{1h};
  hold::Machine machine{{.linger = 2s, .drain = 30s}};
};

TEST_F(Clocked, OnAnEmptyQueueTheFirstStartDoesNotLinger) {
  EXPECT_EQ(after_a(0s), KOrder::kLaunch);
}

TEST_F(Clocked, EachTicketStartsTheLingerAnew) {
  EXPECT_EQ(after_a(1h, kTicket), KOrder::kNone);
  EXPECT_EQ(after_a(1s, {.queue_has_changed = true}), KOrder::kNone);
  EXPECT_EQ(machine.deadline(clock), clock + 2s);
  EXPECT_EQ(after_a(1999ms), KOrder::kNone);
  EXPECT_EQ(after_a(1ms), KOrder::kLaunch);
  EXPECT_EQ(after_a(1h), KOrder::kNone) << "one guardian at a time";
  EXPECT_EQ(machine.state(), KState::kWaiting);
}

TEST_F(Clocked, ACrashedServerDoesNotWaitOutTheLastLendsLinger) {
  after_a(0s, kTicket);
  machine.demand_changed(clock, true, clock);
  EXPECT_EQ(after_a(0s), KOrder::kLaunch);
  machine.server_started(clock);
  machine.demand_changed(clock, false);
  machine.guardian_ended(clock, true);
  EXPECT_EQ(after_a(250ms), KOrder::kLaunch);
}

TEST_F(Clocked, ANewServerDoesNotWaitOutTheOldOnesBackOff) {
  serve();
  machine.guardian_ended(clock, true);
  machine.forget_back_off();
  EXPECT_EQ(after_a(0s), KOrder::kLaunch);
}

TEST_F(Clocked, ASlowLoadIsNoFailureAndATicketEndsItAtOnce) {
  after_a(2s);
  machine.server_started(clock);
  EXPECT_EQ(after_a(24h), KOrder::kNone);
  EXPECT_EQ(machine.state(), KState::kStarting);
  EXPECT_EQ(after_a(0s, kTicket), KOrder::kDismiss);
  machine.server_is_ready(clock);
  EXPECT_EQ(machine.state(), KState::kStopping);
  EXPECT_EQ(machine.guardian_ended(clock, false), std::nullopt);
  EXPECT_EQ(after_a(2s), KOrder::kLaunch);
}

TEST_F(Clocked, ADrainEndsWithTheWorkOrAtItsLimit) {
  serve();
  EXPECT_EQ(after_a(0s, kTicket), KOrder::kNone);
  EXPECT_EQ(machine.state(), KState::kDraining);
  machine.server_is_drained();
  EXPECT_EQ(after_a(0s, kTicket), KOrder::kDismiss);
  machine.guardian_ended(clock, false);

  serve();
  EXPECT_EQ(after_a(0s, kTicket), KOrder::kNone) << "the last drain counts for nothing";
  EXPECT_EQ(machine.deadline(clock), clock + 30s);
  EXPECT_EQ(after_a(29s, kTicket), KOrder::kNone);
  EXPECT_EQ(after_a(1s, kTicket), KOrder::kDismiss);
}

TEST_F(Clocked, EachAnswerToABacklogRenewsTheDrain) {
  serve();
  after_a(0s, kTicket);
  for (int answer = 0; answer < 10; ++answer) {
    EXPECT_EQ(after_a(29s, kTicket), KOrder::kNone);
    machine.backlog_has_shrunk(clock);
  }
  EXPECT_EQ(after_a(30s, kTicket), KOrder::kDismiss);
}

TEST_F(Clocked, ATicketThatLeavesDuringTheDrainCostsNoRestart) {
  serve();
  after_a(0s, kTicket);
  EXPECT_EQ(after_a(1s), KOrder::kNone);
  EXPECT_EQ(machine.state(), KState::kServing);
}

TEST_F(Clocked, BackOffDoublesToHalfAMinuteAndAHealthyRunEndsIt) {
  serve();
  for (const auto pause :
       {250ms, 500ms, 1000ms, 2000ms, 4000ms, 8000ms, 16000ms, 30000ms, 30000ms}) {
    EXPECT_EQ(machine.guardian_ended(clock, true), pause);
    EXPECT_EQ(after_a(pause - 1ms), KOrder::kNone);
    EXPECT_EQ(machine.state(), KState::kBackingOff);
    EXPECT_EQ(after_a(1ms), KOrder::kLaunch);
    machine.server_started(clock);
  }
  EXPECT_EQ(machine.guardian_ended(clock + 1min, true), 250ms);
}

TEST_F(Clocked, AFailedStopIsTriedAgainThoughTicketsWait) {
  serve();
  machine.guardian_ended(clock, true);
  const hold::Machine::Inputs blocked{.is_wanted = true, .stop_has_failed = true};
  EXPECT_EQ(after_a(249ms, blocked), KOrder::kNone);
  EXPECT_EQ(after_a(1ms, blocked), KOrder::kLaunch);
  EXPECT_EQ(after_a(0s, kTicket), KOrder::kNone);
  EXPECT_EQ(after_a(0s, {.must_leave = true}), KOrder::kDismiss);
}

TEST_F(Clocked, OnDemandARequestStartsItAndQuietStopsIt) {
  machine = hold::Machine({.linger = 2s, .drain = 0s, .idle = 5min});
  EXPECT_EQ(after_a(1h), KOrder::kNone);
  machine.demand_changed(clock, true);
  serve();
  EXPECT_EQ(after_a(1h), KOrder::kNone) << "a long request is not quiet";
  machine.demand_changed(clock, false);
  EXPECT_EQ(machine.deadline(clock), clock + 5min);
  EXPECT_EQ(after_a(299s), KOrder::kNone);
  EXPECT_EQ(after_a(1s), KOrder::kDismiss);
  machine.guardian_ended(clock, false);
  EXPECT_EQ(after_a(1h), KOrder::kNone);
}

class ClockedTurn : public Clocked {
 protected:
  ClockedTurn() {
    machine = hold::Machine(
        {.linger = 2s, .drain = 0s, .max_away = 1min, .min_serve = 5min, .load_time = 10min});
    machine.demand_changed(clock, true, clock);
  }
  void take_turn() {
    ASSERT_EQ(after_a(59s, kTicket), KOrder::kNone);
    ASSERT_EQ(machine.deadline(clock), clock + 1s);
    ASSERT_EQ(after_a(1s, kTicket), KOrder::kQueue);
    machine.server_started(clock);
  }
};

TEST_F(ClockedTurn, MinServeCountsFromWhenTheServerIsReady) {
  take_turn();
  EXPECT_EQ(after_a(9min, kTicket), KOrder::kNone);
  machine.server_is_ready(clock);
  machine.demand_changed(clock, false);
  EXPECT_EQ(after_a(299s, kTicket), KOrder::kNone);
  EXPECT_EQ(machine.state(), KState::kServing);
  EXPECT_EQ(after_a(1s, kTicket), KOrder::kDismiss);
}

TEST_F(ClockedTurn, ALoadHasABoundAndAJobComesBeforeTheNextTurn) {
  take_turn();
  EXPECT_EQ(after_a(599s, kTicket), KOrder::kNone);
  EXPECT_FALSE(machine.is_failing());
  EXPECT_EQ(after_a(1s, kTicket), KOrder::kDismiss);
  machine.guardian_ended(clock, false);
  EXPECT_EQ(after_a(1h, kTicket), KOrder::kNone);
  EXPECT_TRUE(machine.is_failing()) << "also while it is away";
  EXPECT_EQ(after_a(0s, {.is_wanted = true, .a_job_has_started = true}), KOrder::kQueue);
}

TEST_F(Clocked, WithoutMaxAwayMinServeIsForEveryStart) {
  machine = hold::Machine({.linger = 0s, .drain = 0s, .min_serve = 1min});
  serve();
  EXPECT_EQ(after_a(59s, kTicket), KOrder::kNone);
  EXPECT_EQ(after_a(1s, kTicket), KOrder::kDismiss);
}

TEST_F(Clocked, AServerThatCrashesSoonAfterItIsReadyKeepsFailing) {
  for (int round = 0; round < 4; ++round) {
    EXPECT_EQ(machine.is_failing(), round == 3);
    after_a(1min);
    machine.server_started(clock);
    machine.server_is_ready(clock);
    after_a(10s);
    machine.guardian_ended(clock, true);
  }
  clock += 1min;
  serve();
  after_a(19s);
  EXPECT_TRUE(machine.is_failing());
  after_a(1s);
  EXPECT_FALSE(machine.is_failing());
}

}  // namespace
}  // namespace hold::test
