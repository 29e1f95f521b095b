#include "support/box.hpp"
#include "support/rig.hpp"

namespace hold::test {
namespace {

using Several = Rig;

TEST_F(Several, BothAreHeldAndRecordedOnceInEachHistory) {
  EXPECT_THAT(
      run("hold gpu,npu -- sh -c 'echo $HOLD_DEVICES; hold inside gpu && hold inside npu,gpu'"),
      Prints("gpu,npu\n"));
  EXPECT_EQ(last_record("gpu"), last_record("npu"));
  EXPECT_EQ(last_record("gpu")["devices"], Json({"gpu", "npu"}));
  EXPECT_EQ(json("hold history --json")["id"], last_record("npu")["id"]);
  EXPECT_THAT(leftovers(), IsEmpty());
}

TEST_F(Several, ItTakesNoneUntilItCanTakeAllAndNobodyPassesIt) {
  holder("a");
  Child& both = brief_waiter("both", "hold gpu,npu");
  both.await_saying("waiting for npu");
  EXPECT_FALSE(exists("fleet/gpu-token"));
  EXPECT_THAT(status("gpu")["reason"].get<std::string>(), HasSubstr("needs gpu and npu together"));
  EXPECT_THAT(run("hold gpu -n -- true"), Exits(75, {"behind 'both'"}));
  finish("a");
  EXPECT_THAT(both.wait(), Exits(0));
}

TEST_F(Several, NoOrderOfNamesDeadlocks) {
  EXPECT_THAT(run("for n in 1 2 3 4; do for d in gpu,npu npu,gpu gpu npu; do (for i in 1 2 3; do "
                  "hold $d --quiet -w 25 -- job x || echo failed; done) & done; done; wait"),
              Prints(""));
  EXPECT_EQ(starts().size(), 48U);
  EXPECT_THAT(leftovers(), IsEmpty());
}

TEST_F(Several, GivingUpLeavesBothQueues) {
  holder("a");
  EXPECT_THAT(run("hold gpu,npu -n -- true"), Exits(75, {"npu: held by 'a'"}));
  EXPECT_THAT(tickets("fleet/gpu-queue"), IsEmpty());
}

TEST_F(Several, WithAddsADeviceUnlessAnOuterHoldHasIt) {
  write("hold.toml", "[device.npu]\nwith = [\"gpu\"]\n");
  EXPECT_THAT(run("hold npu -- printenv HOLD_DEVICES"), Prints("npu,gpu\n"));
  EXPECT_THAT(run("hold gpu -- hold npu -- printenv HOLD_DEVICES"), Prints("npu\n"));
  EXPECT_THAT(run("hold gpu -- hold npu,gpu -- true"), Exits(2, {"REFUSED"}));
  write("hold.toml", "[device.npu]\nwith = [\"gpx\"]\n");
  EXPECT_THAT(run("hold npu -- true"), Exits(2, {"hold.toml:2", "did you mean 'gpu'"}));
}

TEST_F(Several, TheTightestLimitCounts) {
  write("hold.toml", "[device.npu]\ntime = \"50ms\"\n");
  EXPECT_THAT(run("hold gpu,npu -- sleep 600"), Exits(124));
}

TEST_F(Several, ANestedTicketGoesBeforeOneThatWaitsForItsOuterHold) {
  Child& outer = start("hold gpu -l outer -- sh -c 'job outer stay; hold npu -- job inner'");
  await_start("outer");
  Child& both = brief_waiter("both", "hold gpu,npu");
  both.await_saying("waiting for gpu");
  finish("outer");
  EXPECT_THAT(outer.wait(), Exits(0));
  EXPECT_THAT(both.wait(), Exits(0));
  EXPECT_THAT(starts(), ElementsAre("outer", "inner", "both"));
}

TEST_F(Several, OfCrossedNestedHoldsTheYoungestIsRefused) {
  Child& first = start("hold gpu -l a -- sh -c 'job a stay; hold npu -l in-a -- true'");
  Child& second = start("hold npu -l b -- sh -c 'job b stay; hold gpu -l in-b -- true'");
  await_start("b");
  finish("a");
  await_ticket("in-a");
  finish("b");
  EXPECT_THAT(second.wait(), Exits(2, {"REFUSED: this would deadlock: gpu is held by 'a'"}));
  EXPECT_THAT(first.wait(), Exits(0));
}

TEST_F(Several, ACycleOfThreeIsFound) {
  write("hold.toml", "[device.tpu]\n");
  run("mkdir fleet/tpu-queue");
  Child& a = start("hold gpu -- sh -c 'job a stay; hold npu -l in-a -- true'");
  Child& b = start("hold tpu -- sh -c 'job b stay; hold gpu -l in-b -- true'");
  Child& c = start("hold npu -- sh -c 'job c stay; hold tpu -- true'");
  await_start("c");
  finish("a");
  await_ticket("in-a");
  finish("b");
  await_ticket("in-b");
  finish("c");
  EXPECT_THAT(c.wait(), Exits(2, {"deadlock"}));
  EXPECT_THAT(a.wait(), Exits(0));
  EXPECT_THAT(b.wait(), Exits(0));
}

TEST_F(Several, CrossedHoldsAreNoCycleWhileAnotherMemberWillComeFree) {
  pool(2);
  Child& a = start("hold gpu -- sh -c 'job a stay; hold npu -l in-a -- true'");
  await_start("a");
  holder("other", "hold gpu");
  Child& b = start("hold npu -- sh -c 'job b stay; hold gpu -l in-b -- true'");
  await_start("b");
  finish("a");
  await_ticket("in-a");
  finish("b");
  b.await_saying("waiting for gpu");
  finish("other");
  EXPECT_THAT(b.wait(), Exits(0));
  EXPECT_THAT(a.wait(), Exits(0));
}

TEST_F(Several, ALostHoldIsRecoveredOnEachDevice) {
  Child& hold = holder("a", "hold gpu,npu");
  const pid_t payload = pid_of("a");
  kill_together({hold.pid(), guardian_of(hold)});
  EXPECT_THAT(run("hold npu --quiet -- job b && hold gpu --quiet -- job c"), Exits(0));
  EXPECT_FALSE(lives(payload));
  EXPECT_EQ(history("fleet/gpu-queue")[0]["outcome"], "lost");
  EXPECT_EQ(history()[0]["devices"], Json({"gpu", "npu"}));
  EXPECT_THAT(leftovers(), IsEmpty());
}

TEST_F(Several, AKeeperStaysUntilTheOtherDeviceIsFree) {
  start("hold-keeper gpu --linger 0 -- job server stay");
  await_start("server");
  holder("a");
  Child& both = brief_waiter("both", "hold gpu,npu");
  both.await_saying("held by 'a'");
  // Meanwhile the keeper looks at the queue several times.
  const pid_t server = pid_of("server");
  EXPECT_THAT(run("hold gpu,npu -w 0.6 -- job never"), Exits(75));
  EXPECT_TRUE(lives(server));
  EXPECT_EQ(status("gpu")["keeper"]["state"], "serving");
  finish("a");
  EXPECT_THAT(both.wait(), Exits(0));
  await_start("server", 2);
}

TEST_F(Several, AKeeperOfBothYieldsToEither) {
  start("hold-keeper gpu,npu --linger 0 -- job server stay");
  long periods = 0;
  for (const std::string devices : {"npu", "gpu", "npu,gpu"}) {
    await_start("server", ++periods);
    EXPECT_THAT(run("hold " + devices + " -n -- job a"), Exits(0));
  }
}

TEST_F(Several, APauseOfOneDeviceDoesNotStallTheOther) {
  run("hold pause npu");
  Child& first = brief_waiter("first", "hold gpu,npu");
  Child& second = brief_waiter("second", "hold npu,gpu");
  EXPECT_THAT(run("hold gpu -- job alone"), Exits(0));
  run("hold resume npu");
  first.wait();
  second.wait();
  EXPECT_THAT(starts(), ElementsAre("alone", "first", "second"));
}

TEST_F(Several, NorDoesABlock) {
  write("hold.toml", "[device.npu]\ncleanup = 'test -e mended'\n");
  run("hold npu -- true");
  Child& both = brief_waiter("both", "hold gpu,npu");
  EXPECT_THAT(run("hold gpu -- touch mended"), Exits(0));
  EXPECT_THAT(both.wait(), Exits(0));
}

TEST_F(Several, OneDevicesHolderIsNotTakenForThatOfAnotherWhoseLockIsNew) {
  pool(2);
  holder("a", "hold gpu");
  EXPECT_THAT(run("hold gpu,npu -n -- job b"), Exits(0));
}

TEST_F(Several, APauseOfOneIsNamedWhileTheOtherIsHeld) {
  holder("a", "hold gpu");
  run("hold pause npu");
  EXPECT_THAT(run("hold gpu,npu -n -- job never"), Exits(75, {"npu: paused"}));
}

}  // namespace
}  // namespace hold::test
