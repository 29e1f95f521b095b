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
  EXPECT_THAT(run("echo \"$(hold npu --quiet -- sh -c 'sleep 600 & echo hi' 2>&1)\"; pgrep -P "
                  "$PPID -x hold || :"),
              Prints("hi\n"));
}

}  // namespace
}  // namespace hold::test
