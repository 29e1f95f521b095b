#include <fcntl.h>
#include <unistd.h>
#include "support/box.hpp"

namespace hold::test {
namespace {

class Damage : public Box {
 protected:
  void expect_taken() { EXPECT_THAT(run("hold npu -w 20 -- job next"), Exits(0)); }
};

class Deleted : public Box, public testing::WithParamInterface<const char*> {};

TEST_P(Deleted, GivesNoSecondOwnerAndStrandsNobody) {
  Child& first = holder("a");
  Child& head = brief_waiter("b");
  Child& second = brief_waiter("c");
  second.await_saying("held by 'a'");
  head.await_saying("held by 'a'");
  run(std::string("rm -rf ") + GetParam());
  EXPECT_THAT(run("hold npu -n -- job newcomer"), Exits(75));
  Child& late = start("hold npu -- job late");
  late.await_saying("waiting");
  finish("a");
  EXPECT_THAT(first.wait(), Exits(0));
  EXPECT_THAT(late.wait(), Exits(0));
  for (Child* waiter : {&head, &second}) {
    EXPECT_THAT(waiter->wait(), testing::AnyOf(Exits(0), Exits(75, {"is gone from"})));
  }
  EXPECT_THAT(run("hold npu -n -- job last"), Exits(0));
}

INSTANTIATE_TEST_SUITE_P(
    Damage, Deleted,
    testing::Values("fleet/npu-token", "fleet/npu-queue/*.a", "fleet/npu-queue/*.b",
                    "fleet/npu-queue/.[a-z]*", "fleet/npu-queue", "run/npu/lock",
                    "run/npu/lock fleet/.npu-token.hold/lock fleet/npu-token", "run", "fleet",
                    "run fleet/.npu-token.hold fleet/npu-token", "run fleet home"));

TEST_F(Damage, AVanishedTokenIsReportedRecordedAndMadeAgain) {
  Child& hold = holder("a");
  const std::string line = read("fleet/npu-token");
  remove("fleet/npu-token");
  await("the token", [&] { return read("fleet/npu-token") == line; });
  finish("a");
  EXPECT_THAT(hold.wait(), Exits(0, {"vanished during this hold"}));
  EXPECT_THAT(history()[0]["notes"][0].get<std::string>(), HasSubstr("vanished"));
}

TEST_F(Damage, ATokenThatAnotherPutInItsPlaceIsNamedAndLeftAlone) {
  Child& hold = holder("a");
  const std::string theirs = "gpu-hold thief pid " + std::to_string(getpid()) + " now\n";
  write("fleet/npu-token", theirs);
  finish("a");
  EXPECT_THAT(hold.wait(), Exits(0, {"vanished during this hold and is now 'gpu-hold thief"}));
  EXPECT_EQ(read("fleet/npu-token"), theirs);
}

TEST_F(Damage, AHolderMakesItsRuntimeFilesAgain) {
  Child& hold = holder("a");
  remove("run");
  hold.await_saying("again: it was deleted");
  EXPECT_THAT(run("ONEBIT_HOLD_DIR=none hold npu -n -- job b"), Exits(75, {"held by 'a'"}));
}

TEST_F(Damage, JunkInTheQueueIsNobodysTicket) {
  run("cd fleet/npu-queue; echo notes >README; mkdir 00000000000000000001.dir; mkfifo "
      "00000000000000000002.fifo;"
      " ln -s /nowhere 00000000000000000003.link; head -c 100000 /dev/urandom >0; : >$'new\\nline';"
      " echo pid=-1 >00000000000000000004.a; echo pid=0 >00000000000000000005.b;"
      " echo pid=99999999999999999999 >00000000000000000006.c; touch -d yesterday 0*");
  expect_taken();
  EXPECT_THAT(status()["waiters"], IsEmpty());
  EXPECT_EQ(read("fleet/npu-queue/README"), "notes\n");
}

TEST_F(Damage, EmptyFilesAfterARebootEarnAWarningAndTheHistoryStays) {
  run("hold npu -l old -- true");
  lose_hold("a");
  kill(pid_of("a"), SIGKILL);
  run("rm -r run/*; cd fleet; for f in npu-token npu-queue/0* npu-queue/.order .npu-token.hold/*; "
      "do : >$f; touch -d '1 hour ago' $f; done");
  EXPECT_THAT(run("hold status npu").out, HasSubstr("the box restarted during a hold"));
  EXPECT_THAT(run("hold npu -n -l new -- true"),
              Exits(0, {"dropped stale token", "dropped stale ticket", "it is damaged"}));
  EXPECT_THAT(outcomes(), ElementsAre("old ok", "new ok"));
  EXPECT_THAT(leftovers(), IsEmpty());
}

TEST_F(Damage, AfterARebootNoPidOrMarkMeansAnything) {
  lose_hold("a");
  const std::string reused = std::to_string(pid_of("a"));
  run("rm -r run/*; sed -i -E 's/^boot=.*/boot=earlier/; s/pid([= ])[0-9]+/pid\\1" + reused +
      "/' fleet/.npu-token.hold/held.* fleet/npu-token fleet/npu-queue/0*");
  EXPECT_THAT(run("hold npu -n -l b -- true"), Prints(""));
  EXPECT_TRUE(lives(pid_of("a")));
  EXPECT_THAT(outcomes(), ElementsAre("a lost", "b ok"));
  EXPECT_EQ(history()[0]["notes"][0], "the machine was restarted");
}

TEST_F(Damage, AReusedPidKeepsNoTicketAliveAndIsNotSignalled) {
  Child& stranger = start("sleep 600");
  const std::string head =
      "pid=" + std::to_string(stranger.pid()) + "\nlabel=x\ncmd=x\nenqueued=x\n";
  write("fleet/npu-queue/00000000000000000001.ours", head + "hold_format=1\n");
  write("fleet/npu-queue/00000000000000000002.script", head);
  run("touch -d '1 hour ago' fleet/npu-queue/*.script");
  EXPECT_THAT(run("hold npu -n -- true"), Exits(0));
  EXPECT_FALSE(stranger.has_ended());
}

TEST_F(Damage, AZombiesTokenIsStale) {
  Child& zombie = start("true");
  await("its end", [&] { return !lives(zombie.pid()); });
  write("fleet/npu-token", "gpu-hold z pid " + std::to_string(zombie.pid()) + " now\n");
  EXPECT_THAT(run("hold npu -n -- true"), Exits(0));
}

TEST_F(Damage, AStepOfTheClockReordersNobodyAndEndsNoLimit) {
  set_clock(0);
  Child& first = holder("a", "hold npu -t 10m");
  // A ticket that is stamped too early is issued again, so only its word shows that it has joined.
  brief_waiter("b", "hold npu -w 10m").await_saying("position 1");
  set_clock(-86400);
  brief_waiter("c").await_saying("position 2");
  brief_waiter("d").await_saying("position 3");
  set_clock(86400);
  brief_waiter("e").await_saying("position 4");
  set_clock(0);
  Child& last = brief_waiter("f");
  last.await_saying("position 5");
  set_clock(365L * 86400);
  finish("a");
  EXPECT_THAT(first.wait(), Exits(0));
  last.wait();
  EXPECT_THAT(starts(), ElementsAre("a", "b", "c", "d", "e", "f"));
}

TEST_F(Damage, AStepOfTheClockGivesAScriptsHoldToNobody) {
  start(script("s") + "job s stay");
  await_start("s");
  for (const long step : {86400, -86400}) {
    set_clock(step);
    EXPECT_THAT(run("hold npu -n -- job b"), Exits(75));
  }
}

TEST_F(Damage, ADiskThatFillsDuringAHoldStrandsNobody) {
  NEEDS_NAMESPACES();
  const Output output =
      run("unshare -m bash -c 'mount -t tmpfs -o size=128k none fleet; mkdir fleet/npu-queue;"
          " hold npu -- sh -c \"cat /dev/zero >fleet/fill; exit 7\"; echo $?;"
          " rm fleet/fill; hold npu -n -- job b; echo $?'");
  EXPECT_EQ(output.out, "7\n0\n");
  EXPECT_THAT(output.err, HasSubstr("missing from the history"));
}

TEST_F(Damage, WaitersMoveInOrderToAQueueThatBecomesShared) {
  remove("fleet/npu-queue");
  holder("a");
  Child& b = brief_waiter("b");
  Child& c = brief_waiter("c");
  run("mkdir fleet/npu-queue");
  b.await_saying("the queue has moved");
  c.await_saying("the queue has moved");
  Child& last = brief_waiter("d");
  last.await_saying("held by 'a'");
  finish("a");
  last.wait();
  EXPECT_THAT(starts(), ElementsAre("a", "b", "c", "d"));
}

TEST_F(Damage, ALiveTicketOfALaterFormatIsRespected) {
  const std::string name = "fleet/npu-queue/00000000000000000001.new";
  write(name, "pid=" + std::to_string(getpid()) +
                  "\nlabel=new\ncmd=x\nenqueued=x\nhold_format=99\nsomething=new\n");
  const int fd = open(path(name).c_str(), O_RDWR | O_CLOEXEC);
  const struct flock alive_and_waiting { F_WRLCK, SEEK_SET, 0, 2, 0 };
  ASSERT_EQ(fcntl(fd, F_OFD_SETLK, &alive_and_waiting), 0);
  Child& next = brief_waiter("b");
  next.await_saying("from a newer hold, and is respected");
  close(fd);
  EXPECT_THAT(next.wait(), Exits(0));
}

TEST_F(Damage, WithNoQueueTokenOrRecordEitherLockKeepsEveryoneOut) {
  run("hold npu -- true");
  for (const char* name : {"fleet/.npu-token.hold/lock", "run/npu/lock"}) {
    const int fd = open(path(name).c_str(), O_RDWR | O_CLOEXEC);
    const struct flock all { F_WRLCK, SEEK_SET, 0, 0, 0 };
    ASSERT_EQ(fcntl(fd, F_OFD_SETLK, &all), 0);
    Child& next = start("hold npu -- true");
    next.await_saying("something has locked " + path(name));
    close(fd);
    EXPECT_THAT(next.wait(), Exits(0));
  }
}

TEST_F(Damage, AHolderWhoseLocksWereDeletedIsNotTakenForLost) {
  holder("a");
  EXPECT_THAT(
      run("rm run/npu/lock fleet/.npu-token.hold/lock fleet/npu-token; hold npu -n -- job b"),
      Exits(75, {"held by 'a'"}));
  EXPECT_TRUE(lives(pid_of("a")));
}

TEST_F(Damage, NobodyStartsOnALockThatWasDeletedWhileItWaited) {
  holder("a");
  Child& next = start("hold npu -- test -e run/npu/lock");
  next.await_saying("waiting");
  remove("run/npu/lock");
  finish("a");
  EXPECT_THAT(next.wait(), Exits(0));
}

TEST_F(Damage, AHoldLostAfterItsQueueBecameSharedIsRecorded) {
  remove("fleet/npu-queue");
  lose_hold("a");
  EXPECT_THAT(run("mkdir fleet/npu-queue; hold npu -l b -- job b"), Exits(0));
  EXPECT_THAT(outcomes(), ElementsAre("a lost", "b ok"));
}

TEST_F(Damage, AHolderOnAnotherBoxWithThisHomeIsNamedWithItsHost) {
  NEEDS_NAMESPACES();
  remove("fleet");
  write("other-box", "hostname elsewhere; HOLD_RUNTIME_DIR=$BOX/other exec \"$@\"");
  holder("a", "unshare --uts sh other-box hold npu");
  EXPECT_THAT(run("hold npu -n -- true"), Exits(75, {"on host elsewhere"}));
}

}  // namespace
}  // namespace hold::test
