#include "support/box.hpp"
#include "support/served.hpp"

namespace hold::test {
namespace {

// The server is the child of a manager, as under systemd or docker, and no process of the keeper's.
class Service : public Served {
 protected:
  Service() {
    write("manager", "while read -r <>orders; do job server stay; done");
    write("stop",
          "WITNESS=2 job stop; test ! -e broken && { [ ! -p finish.server ] || echo "
          "1<>finish.server; flock witness true; }");
    run("mkfifo orders");
    start("bash manager");
  }
  Child& keep_service() {
    Child& keeper = keep("--start 'echo >orders' --stop 'sh stop'");
    await_start("server");
    await_state("serving");
    return keeper;
  }
};

TEST_F(Service, AJobStartsOnlyWhenTheStopHasSucceeded) {
  Child& keeper = keep_service();
  EXPECT_THAT(run("hold npu -n -- job a"), Exits(0));
  await_start("server", 2);
  keeper.signal(SIGTERM);
  EXPECT_THAT(keeper.wait(), Exits(0));
  EXPECT_THAT(starts(), ElementsAre("server", "stop", "a", "server", "stop"));
  EXPECT_THAT(leftovers(), IsEmpty());
}

TEST_F(Service, AFailedStopBlocksTheDeviceUntilTheKeepersNextTrySucceeds) {
  Child& keeper = keep_service();
  write("broken", "");
  Child& job = brief_waiter("a", "HOLD_CLEANUP=true hold npu");
  job.await_saying("blocked after 'hold-keeper', its stop command exited 1");
  keeper.await_saying("its stop command exited 1, so npu is blocked");
  EXPECT_EQ(status()["state"], "blocked");
  await_start("stop", 2);
  remove("broken");
  EXPECT_THAT(job.wait(), Exits(0));
}

TEST_F(Service, AKeeperThatQuitsWithTheServerUpExits125) {
  Child& keeper = keep_service();
  write("broken", "");
  keeper.signal(SIGTERM);
  EXPECT_THAT(keeper.wait(), Exits(125));
  EXPECT_THAT(run("hold npu -n -- job a"), Exits(75, {"blocked"}));
}

TEST_F(Service, TheStopRunsWhenTheKeeperOrItsGuardianIsKilled) {
  Child& keeper = keep_service();
  kill(guardian_of(keeper), SIGKILL);
  await_start("server", 2);
  keeper.signal(SIGKILL);
  EXPECT_THAT(run("hold npu -- job a"), Exits(0));
  EXPECT_THAT(starts(), ElementsAre("server", "stop", "server", "stop", "a"));
}

TEST_F(Service, WithBothKilledTheDeviceIsBlockedUntilAKeeperHasRunTheStop) {
  Child& keeper = keep_service();
  kill_together({keeper.pid(), guardian_of(keeper)});
  Child& job = brief_waiter("a");
  job.await_saying("its stop command has not succeeded yet");
  keep("--start 'echo >orders' --stop 'sh stop'");
  EXPECT_THAT(job.wait(), Exits(0));
}

TEST_F(Service, AStopIsNotCutShortByTheGraceOrBySignals) {
  Child& keeper = keep("--grace 0 --start true --stop 'job stop stay'");
  await_state("serving");
  Child& job = brief_waiter("a");
  await_start("stop");
  keeper.signal(SIGTERM);
  keeper.signal(SIGKILL);
  keeper.wait();
  finish("stop");
  EXPECT_THAT(job.wait(), Exits(0));
  EXPECT_THAT(journal(), ElementsAre("start stop", "end stop", "start a", "end a"));
}

TEST_F(Service, AStartThatStillRunsIsEndedAndThenTheStopRuns) {
  keep("--start 'echo >orders; WITNESS=2 job client stay' --stop 'sh stop'");
  await_start("client");
  await_start("server");
  await_state("starting");
  EXPECT_THAT(run("hold npu -- job a"), Exits(0));
}

TEST_F(Service, AFailedStartIsStoppedAndTriedAgain) {
  keep("--start 'exit 4' --stop 'sh stop'")
      .await_saying("the start command exited 4; trying again in 500ms");
  EXPECT_THAT(starts(), testing::IsSupersetOf({"stop", "stop"}));
}

TEST_F(Service, WhatTheStartLeftIsThereForTheStopAndGoneAfterIt) {
  keep("--start 'job own stay &' --stop 'kill -0 $(cat pid.own)'");
  await_start("own");
  await_state("serving");
  EXPECT_THAT(run("hold npu -n -- job a"), Exits(0));
}

TEST_F(Service, NoPartOfTheStartOutlivesIntoTheStop) {
  write("deaf", "trap '' TERM; job deaf stay");
  keep("--grace 50ms --start 'sh deaf && echo started' --stop 'job stop'");
  await_start("deaf");
  EXPECT_THAT(run("hold npu -- job a"), Exits(0));
}

}  // namespace
}  // namespace hold::test
