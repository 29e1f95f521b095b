#include "support/box.hpp"

namespace hold::test {
namespace {

using Leftovers = Box;

TEST_F(Leftovers, ADaemonIsEndedAndNamedBeforeTheNextStarts) {
  Child& first = start("hold npu -- sh -c 'setsid -f job daemon stay; WITNESS=2 job a stay'");
  await_start("daemon");
  await_start("a");
  Child& next = brief_waiter("b");
  finish("a");
  EXPECT_THAT(first.wait(), Exits(0, {"ending what the command left running: job (pid"}));
  EXPECT_FALSE(lives(pid_of("daemon")));
  EXPECT_THAT(next.wait(), Exits(0));
}

TEST_F(Leftovers, OneThatIgnoresTermIsKilledAfterTheGrace) {
  Child& hold = start(
      "hold npu --grace 100ms -- sh -c 'trap \"\" TERM; job deaf stay & WITNESS=2 job a stay; exit "
      "3'");
  await_start("deaf");
  finish("a");
  EXPECT_THAT(hold.wait(), Exits(3, {"killing what still runs 100ms after TERM"}));
  EXPECT_FALSE(lives(pid_of("deaf")));
}

TEST_F(Leftovers, TermReachesTheCommandWhichMayTidyUp) {
  Child& hold = start("hold npu -- sh -c 'trap \"echo tidied; exit 9\" TERM; job a stay & wait'");
  await_start("a");
  hold.signal(SIGTERM);
  EXPECT_THAT(hold.wait(), AllOf(Exits(9), testing::Field(&Output::out, "tidied\n")));
  EXPECT_FALSE(lives(pid_of("a")));
}

TEST_F(Leftovers, WhatTheCallerStartedEarlierIsNotOurs) {
  EXPECT_THAT(run("sleep 600 & echo $! >pid.earlier; exec hold npu -- true"), Prints(""));
  EXPECT_TRUE(lives(pid_of("earlier")));
}

TEST_F(Leftovers, NothingOfOursKeepsTheCallersPipeOpen) {
  EXPECT_THAT(run("echo \"$(hold npu --quiet -- sh -c 'sleep 600 & echo hi' 2>&1)\""),
              Prints("hi\n"));
  EXPECT_EQ(orphans(), "");
}

TEST_F(Leftovers, ASensorsHelperThatIsSlowToDieIsNotBlamedOnTheCommand) {
  run("cp /bin/sleep hold-sensor");
  EXPECT_THAT(run("hold npu -- sh -c './hold-sensor 600 & echo $! >pid.helper; "
                  "until grep -q sensor /proc/$!/comm; do :; done'"),
              Prints(""));
  EXPECT_FALSE(lives(pid_of("helper")));
}

TEST_F(Leftovers, NorAreItsOrphans) {
  Child& hold = start(
      "bash -c '(WITNESS=2 job orphan stay & WITNESS=3 job parent stay) & exec hold npu -- job a "
      "stay'");
  await_start("orphan");
  await_start("a");
  finish("parent");
  await("its adoption", [&] {
    return std::stoi(run("ps -o ppid= " + std::to_string(pid_of("orphan"))).out) == hold.pid();
  });
  kill(std::stoi(run("ps -o ppid= " + std::to_string(pid_of("a"))).out), SIGKILL);
  EXPECT_THAT(hold.wait(), Exits(125));
  EXPECT_TRUE(lives(pid_of("orphan")));
}

}  // namespace
}  // namespace hold::test
