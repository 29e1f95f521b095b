#include "support/box.hpp"

namespace hold::test {
namespace {

using Waiting = Box;

TEST_F(Waiting, SaysWhoHoldsTheDeviceAndItsOwnPlace) {
  const std::string pid = std::to_string(holder("bench").pid());
  Child& first = brief_waiter("b");
  Child& second = brief_waiter("c");
  first.await_saying("waiting for npu at position 1 in the queue: held by 'bench'");
  second.await_saying("waiting for npu at position 2 in the queue: held by 'bench'");
  EXPECT_THAT(second.err(), HasSubstr("pid " + pid));

  finish("bench");
  const Output output = second.wait();
  EXPECT_THAT(output, Exits(0, {"took npu after"}));
  EXPECT_EQ(output.out, "");
  EXPECT_THAT(journal(),
              ElementsAre("start bench", "end bench", "start b", "end b", "start c", "end c"));
}

TEST_F(Waiting, SaysSoWhenItMovesUp) {
  holder("a");
  waiter("b");
  Child& last = waiter("c");
  last.await_saying("position 2");
  finish("a");
  last.await_saying("position 1 in the queue: held by 'b'");
}

TEST_F(Waiting, QuietSaysNothing) {
  holder("a");
  Child& quiet = brief_waiter("b", "hold npu --quiet");
  await("its log line", [&] {
    return read("fleet/npu-queue/.log").find("first in the queue") != std::string::npos;
  });
  finish("a");
  EXPECT_THAT(quiet.wait(), Prints(""));
}

TEST_F(Waiting, GivesUpWith75AndRunsNothing) {
  holder("a");
  EXPECT_THAT(run("hold npu -n -- job b"), Exits(75, {"npu is not free: held by 'a'"}));
  EXPECT_THAT(run("hold npu -w 0.1 -- job b"), Exits(75, {"did not come free", "'a'"}));
  waiter("c");
  EXPECT_THAT(run("hold npu -w 100ms -- job b"), Exits(75, {"did not come free", "'a'"}));
  EXPECT_THAT(starts(), ElementsAre("a"));
  EXPECT_EQ(tickets().size(), 2U);
}

TEST_F(Waiting, ASignalledWaiterEndsByThatSignal) {
  holder("a");
  waiter("b");
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    Child& behind = waiter("c");
    behind.signal(signal);
    EXPECT_EQ(behind.wait().signal, signal);
    EXPECT_EQ(tickets().size(), 2U);
  }
}

TEST_F(Waiting, OneThatLeavesLetsNobodyJumpAhead) {
  holder("a");
  brief_waiter("b");
  Child& leaving = brief_waiter("c");
  Child& last = brief_waiter("d");
  last.await_saying("position 3");
  leaving.signal(SIGTERM);
  last.await_saying("position 2");
  finish("a");
  last.wait();
  EXPECT_THAT(starts(), ElementsAre("a", "b", "d"));
}

TEST_F(Waiting, ThoseFarBackNoticeACancelAndThatTheirTicketIsGone) {
  holder("a");
  for (int n = 0; n < 8; ++n) brief_waiter("w" + std::to_string(n));
  Child& ninth = brief_waiter("ninth");
  ninth.await_saying("position 9");
  Child& last = brief_waiter("last");
  last.await_saying("position 10");
  remove("fleet/npu-queue/" + tickets().back());
  EXPECT_THAT(run("hold cancel w3"), Exits(0));
  ninth.await_saying("position 8");
  EXPECT_THAT(last.wait(), Exits(75));
}

TEST_F(Waiting, AWaiterSleepsOnALockAndHasNoInotify) {
  holder("a");
  waiter("b");
  const std::string proc = "/proc/" + std::to_string(waiter("c").pid());
  const std::string inode = lines_of(run("stat -c %i fleet/npu-queue/*.b").out).at(0);
  await("a sleep on the ticket ahead",
        [&] { return run("grep -E -- '-> .*:" + inode + " 4 4' /proc/locks").code == 0; });
  EXPECT_THAT(run("ls -l " + proc + "/fd").out,
              AllOf(HasSubstr("signalfd"), Not(HasSubstr("inotify"))));
}

}  // namespace
}  // namespace hold::test
