#include "support/box.hpp"

namespace hold::test {
namespace {

using Stops = Box;

TEST_F(Stops, AStoppedWaiterIsPassedAndKeepsItsPlace) {
  for (const std::string at : {"head", "middle"}) {
    write("journal", "");
    holder("a");
    if (at == "middle") brief_waiter("front");
    Child& stopped = brief_waiter("stopped");
    stopped.await_saying("waiting");
    waiter("passer");
    Child& last = brief_waiter("last");
    stop(stopped.pid());
    finish("a");
    await_start("passer");
    EXPECT_THAT(status()["waiters"][0]["reason"].get<std::string>(), HasSubstr("stopped"));

    stopped.signal(SIGCONT);
    stopped.await_saying("held by 'passer'");
    finish("passer");
    last.wait();
    Lines order = starts();
    std::erase(order, "front");
    EXPECT_THAT(order, ElementsAre("a", "passer", "stopped", "last")) << at;
  }
}

TEST_F(Stops, AStoppedScriptIsPassedToo) {
  holder("a");
  Child& theirs = start(script("s") + "job s");
  await_ticket("s");
  stop(theirs.pid());
  finish("a");
  EXPECT_THAT(run("hold npu -l b -- job b"), Exits(0));
  theirs.signal(SIGCONT);
  EXPECT_THAT(theirs.wait(), Exits(0));
}

TEST_F(Stops, AStoppedHolderStaysTheOwner) {
  Child& hold = holder("a");
  kill(-hold.pid(), SIGSTOP);
  stop(hold.pid());
  EXPECT_THAT(run("hold npu -n -- job b"), Exits(75, {"held by 'a'", ", stopped)"}));
  EXPECT_EQ(status()["reason"], "the holder is stopped");
  kill(-hold.pid(), SIGCONT);
  finish("a");
  EXPECT_THAT(hold.wait(), Exits(0));
}

TEST_F(Stops, AStoppedHolderStillMeetsItsLimit) {
  // The command stops its group and its guardian, and so is never late for the limit.
  Child& hold = start("hold npu -l a -t 300ms -- sh -c 'job a; kill -STOP $PPID 0'");
  await_ticket("a");
  EXPECT_THAT(run("hold npu -l b -- job b"), Exits(0));
  EXPECT_THAT(outcomes(), ElementsAre("a timeout", "b ok"));
  hold.signal(SIGCONT);
  EXPECT_THAT(hold.wait(), Exits(124));
}

TEST_F(Stops, AStoppedKeeperStillYields) {
  Child& keeper = holder("server", "hold-keeper npu --linger 0");
  stop(keeper.pid());
  EXPECT_THAT(run("hold npu -- job a"), Exits(0));
  keeper.signal(SIGCONT);
  await_start("server", 2);
  EXPECT_THAT(keeper.err(), Not(HasSubstr("trying again")));
}

TEST_F(Stops, AReaderThatStopsReadingStderrStopsNothing) {
  start("bash -c 'hold npu -v -l a -t 100ms -- sh -c \"yes >&2\" 2>&1 | sleep 600'");
  await_ticket("a");
  EXPECT_THAT(run("hold npu -l b -- job b"), Exits(0));
  EXPECT_THAT(outcomes(), ElementsAre("a timeout", "b ok"));
}

TEST_F(Stops, WhoeverRunsACleanUpCannotBeKeptStopped) {
  env["HOLD_CLEANUP"] = "kill -STOP $PPID; test ! -e broken";
  Child& hold = holder("a");
  write("broken", "");
  kill(guardian_of(hold), SIGKILL);
  EXPECT_THAT(hold.wait(), Exits(125));
  remove("broken");
  EXPECT_THAT(run("hold resume npu"), Exits(0));
}

}  // namespace
}  // namespace hold::test
