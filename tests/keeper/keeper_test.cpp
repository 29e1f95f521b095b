#include "support/box.hpp"

namespace hold::test {
namespace {

class Keeper : public Box {
 protected:
  Child& keep(const std::string& options = "--linger 0",
              const std::string& server = "job server stay") {
    Child& keeper = start("hold-keeper npu " + options + " -- " + server);
    await_start("server");
    return keeper;
  }
};

TEST_F(Keeper, YieldsToATicketAndComesBack) {
  keep();
  const pid_t first_server = pid_of("server");
  holder("a");
  EXPECT_FALSE(lives(first_server));
  finish("a");
  await_start("server", 2);
  EXPECT_THAT(journal(), ElementsAre("start server", "start a", "end a", "start server"));
}

TEST_F(Keeper, StaysAwayUntilTheQueueIsEmpty) {
  keep();
  holder("a");
  brief_waiter("b");
  start(script("c") + "job c");
  await_ticket("c");
  finish("a");
  await_start("server", 2);
  EXPECT_THAT(starts(), ElementsAre("server", "a", "b", "c", "server"));
}

TEST_F(Keeper, YieldsToAScript) {
  keep();
  EXPECT_THAT(read("fleet/npu-token"), testing::StartsWith("gpu-hold "));
  EXPECT_THAT(run(script("s") + "job s"), Exits(0));
  await_start("server", 2);
}

TEST_F(Keeper, IsWaitedForEvenByAHoldThatWillNotWait) {
  keep("--linger 0 --grace 300ms", "sh -c 'trap \"\" TERM; job server stay'");
  EXPECT_THAT(run("hold npu -n -- job a"), Exits(0, {"which is yielding"}));
}

TEST_F(Keeper, StopsTheServersWholeTree) {
  keep("--linger 0 --grace 50ms",
       "sh -c 'trap \"\" TERM; setsid -f job server stay; trap - TERM; exec sleep 600'");
  const pid_t worker = pid_of("server");
  holder("a");
  EXPECT_FALSE(lives(worker));
}

TEST_F(Keeper, DoesNotStartBesideAHolder) {
  holder("a");
  Child& keeper = start("hold-keeper npu --linger 0 -- job server stay");
  keeper.await_saying("keeping npu");
  EXPECT_EQ(status()["keeper"]["state"], "waiting");
  finish("a");
  await_start("server");
  EXPECT_THAT(journal(), ElementsAre("start a", "end a", "start server"));
}

TEST_F(Keeper, LingersBeforeItStartsAgain) {
  start("hold-keeper npu --linger 300ms -- job server stay");
  await_start("server");
  Child& hold = holder("a");
  const auto began = std::chrono::steady_clock::now();
  finish("a");
  hold.wait();
  await_start("server", 2);
  EXPECT_GE(std::chrono::steady_clock::now() - began, std::chrono::milliseconds(300));
}

TEST_F(Keeper, YieldsThoughItsCallerIgnoresTerm) {
  holder("server", "env --ignore-signal=TERM hold-keeper npu --linger 0 --grace 20ms");
  EXPECT_THAT(run("hold npu -- job a"), Exits(0));
}

TEST_F(Keeper, StartsACrashedServerAgainAndAgain) {
  Child& keeper = keep("--linger 0 --quiet", "sh -c 'job server; exit 3'");
  keeper.await_saying("the server exited 3; trying again in 500ms");
  EXPECT_THAT(run("hold npu -n -- job a"), Exits(0));
}

TEST_F(Keeper, TermEndsItAndTheServerAndLeavesNothing) {
  Child& keeper = keep();
  keeper.signal(SIGTERM);
  EXPECT_THAT(keeper.wait(), Exits(0));
  EXPECT_FALSE(lives(pid_of("server")));
  EXPECT_THAT(leftovers(), IsEmpty());
  EXPECT_EQ(status()["keeper"], nullptr);
}

TEST_F(Keeper, FollowsTheQueueWhenItBecomesShared) {
  remove("fleet/npu-queue");
  keep();
  EXPECT_THAT(run("mkdir fleet/npu-queue; hold npu -- job a"), Exits(0));
  await_start("server", 2);
  EXPECT_EQ(status()["keeper"]["queue"], path("fleet/npu-queue"));
}

TEST_F(Keeper, ASecondOneIsRefused) {
  const std::string pid = std::to_string(keep().pid());
  EXPECT_THAT(run("hold-keeper npu -- job second"),
              Exits(2, {"REFUSED: npu already has a keeper", pid}));
}

TEST_F(Keeper, BadInputIsAnErrorAtTheStart) {
  EXPECT_THAT(run("hold-keeper"), Exits(2, {"no device given"}));
  EXPECT_THAT(run("hold-keeper npu"), Exits(2, {"no command given"}));
  EXPECT_THAT(run("hold-keeper nup -- true"), Exits(2, {"did you mean 'npu'"}));
  EXPECT_THAT(run("hold-keeper npu -- no-such-server"),
              Exits(2, {"no-such-server: command not found"}));
  EXPECT_THAT(run("hold-keeper npu --linger 5 -- true"), Exits(2, {"--linger", "has no unit"}));
  EXPECT_THAT(run("hold npu -- hold-keeper npu -- true"),
              Exits(2, {"REFUSED", "Start the keeper outside"}));
}

TEST_F(Keeper, ItServesOnForAJobThatCannotStart) {
  keep();
  const pid_t server = pid_of("server");
  run("hold pause gpu");
  EXPECT_THAT(run("hold gpu,npu -w 0.5 -- job never"), Exits(75, {"paused"}));
  run("hold resume gpu; HOLD_RELEASE_WAIT=1h hold gpu -l again -- true");
  EXPECT_THAT(run("HOLD_RELEASE_WAIT=1h hold gpu,npu -l again -w 0.5 -- job never"), Exits(75));
  set_temperature(60);
  EXPECT_THAT(
      run("HOLD_RELEASE_WAIT=1h HOLD_START_BELOW=50 hold gpu,npu -l again -w 1 -- job never"),
      Exits(75));
  EXPECT_TRUE(lives(server));
}

TEST_F(Keeper, ItYieldsToTheOneBehindAStoppedHoldOfTwoDevices) {
  start("hold-keeper gpu --linger 0 -- job server stay");
  await_start("server");
  holder("a", "WITNESS=-npu hold npu");
  brief_waiter("ahead", "WITNESS=-npu hold npu");  // so that the next has no guardian yet
  Child& first = brief_waiter("b", "hold npu,gpu");
  first.await_saying("held by 'a'");
  Child& second = brief_waiter("c", "hold gpu,npu");
  second.await_saying("waiting");
  stop(first.pid());
  finish("a");
  EXPECT_THAT(second.wait(), Exits(0));
}

}  // namespace
}  // namespace hold::test
