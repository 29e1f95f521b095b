#include "support/box.hpp"

namespace hold::test {
namespace {

using WithParent = Box;

TEST_F(WithParent, AHoldEndsWithItsCallerThoughNoSignalReachesIt) {
  Child& caller = daemon_holder(
      "a", "bash -c 'trap \"\" TERM; \"$@\"; :' sh hold npu --with-parent --grace 20ms");
  caller.signal(SIGKILL);
  EXPECT_THAT(run("hold npu -l b -- job b"), Exits(0));
  EXPECT_THAT(outcomes(), ElementsAre("a cancelled", "b ok"));
  caller.await_saying("the calling process has ended");
}

TEST_F(WithParent, AWaiterNeverRuns) {
  holder("a");
  const std::string hold = "HOLD_WITH_PARENT=1 bash -c '\"$@\"; :' sh hold npu";
  Child& head = brief_waiter("b", hold);
  Child& second = brief_waiter("c", hold);
  second.signal(SIGKILL);
  head.signal(SIGKILL);
  await("their records", [&] { return history().size() == 2; });
  EXPECT_THAT(outcomes(), testing::UnorderedElementsAre("b cancelled", "c cancelled"));
  EXPECT_EQ(tickets().size(), 1U);
}

TEST_F(WithParent, WorksForACallerOfAnotherAccount) {
  NEEDS_ACCOUNTS();
  holder("a", "bash -c '\"$@\"; :' sh " + as(kAlice) + "hold npu --with-parent").signal(SIGKILL);
  EXPECT_THAT(run("hold npu -- job b"), Exits(0));
}

TEST_F(WithParent, NothingRunsIfTheCallerWasGoneBefore) {
  Child& caller = start(
      "bash -c '(while kill -0 $$; do :; done 2>/dev/null; exec hold npu --with-parent -- job a) "
      "&'");
  caller.wait();
  caller.await_saying("the calling process has ended already");
  EXPECT_THAT(run("hold gpu -- hold npu --with-parent -- job nested"), Prints(""));
  EXPECT_THAT(starts(), ElementsAre("nested"));
}

TEST_F(WithParent, WithoutItAHoldOutlivesItsCaller) {
  Child& caller = holder("a", "bash -c '\"$@\"; :' sh hold npu");
  caller.signal(SIGKILL);
  caller.wait();
  finish("a");
  await("its record", [&] { return !history().empty(); });
  EXPECT_THAT(outcomes(), ElementsAre("a ok"));
}

class Spare : public Box {
 protected:
  Spare() {
    write("cached", "#!/bin/sh\nWITNESS=c job child stay; :\n");
    run("chmod +x cached");
  }
};

TEST_F(Spare, ThatProgramAndItsChildrenStayAndAreNotInTheWay) {
  Child& hold = start(
      "hold npu --spare ssh --spare cached -- sh -c 'setsid -f ./cached; setsid -f job other stay; "
      "WITNESS=2 job a stay'");
  await_start("child");
  await_start("other");
  finish("a");
  EXPECT_THAT(hold.wait(), Exits(0));
  EXPECT_FALSE(lives(pid_of("other")));
  EXPECT_THAT(history()[0]["notes"].get<Lines>(), Contains(HasSubstr("spared cached (pid")));
  EXPECT_THAT(run("hold npu -n -- job b"), Prints(""));
  EXPECT_TRUE(lives(pid_of("child")));
}

TEST_F(Spare, OneThatIsForkedAtTheLastMomentStaysToo) {
  EXPECT_THAT(run("HOLD_SPARE=ssh,cached hold npu -- sh -c './cached &'"), Prints(""));
  await_start("child");
}

TEST_F(Spare, TheCommandItselfIsNeverSpared) {
  EXPECT_THAT(run("hold npu --spare sleep -t 20ms -- sleep 600"), Exits(124));
}

TEST_F(Spare, RecoverySparesItToo) {
  Child& hold = start(
      "hold npu --spare cached -- sh -c 'setsid -f ./cached; daemonise job a stay; exec sleep "
      "600'");
  await_start("child");
  await_start("a");
  kill_together({hold.pid(), guardian_of(hold)});
  EXPECT_THAT(run("hold npu -n -- job b"), Exits(0, {"killed what"}));
  EXPECT_TRUE(lives(pid_of("child")));
}

}  // namespace
}  // namespace hold::test
