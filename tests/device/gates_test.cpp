#include "support/box.hpp"

namespace hold::test {
namespace {

using Gates = Box;

TEST_F(Gates, TheStartGatesAre75And90Degrees) {
  const auto at = [&](int celsius, const std::string& hold) {
    set_temperature(celsius);
    return run(hold + " -w 0 true").code;
  };
  EXPECT_EQ(at(74, "gpu-hold"), 0);
  EXPECT_EQ(at(75, "gpu-hold"), 75);
  EXPECT_EQ(at(75, "GPU_HOLD_TCTL_START=76 gpu-hold"), 0);
  EXPECT_EQ(at(89, "npu-hold"), 0);
  EXPECT_EQ(at(90, "npu-hold"), 75);
  EXPECT_EQ(at(90, "hold npu"), 75);
  EXPECT_EQ(at(99, "hold gpu"), 0) << "under plain only the NPU has one";
}

TEST_F(Gates, AHotStartWaitsAndNamesTheReading) {
  write("die", "91000\n");
  Child& hold = brief_waiter("a", "GPU_HOLD_TCTL_FILE=die npu-hold");
  hold.await_saying("die at 91C, start gate 90C");
  await("the reason in status",
        [&] { return status()["waiters"][0]["reason"].dump().find("91C") != std::string::npos; });
  EXPECT_THAT(starts(), IsEmpty());
  write("die", "60000\n");
  EXPECT_THAT(hold.wait(), Exits(0, {"(die 60C)"}));
}

TEST_F(Gates, PlainReadsTheDevicesOwnSensorAndFleetTheDie) {
  set_temperature(50);
  set_temperature(95, "amdxdna");
  EXPECT_THAT(run("hold npu -n -- true"), Exits(75, {"95C"}));
  EXPECT_THAT(run("npu-hold -w 0 true"), Exits(0));
}

TEST_F(Gates, AGarbledSensorIsUnknownAndSaidToBe) {
  write("die", "warm\n");
  EXPECT_THAT(run("GPU_HOLD_TCTL_FILE=die gpu-hold -w 0 true"),
              Exits(0, {"no temperature can be read", "(die unknown)"}));
}

TEST_F(Gates, TheThermalFlagCountsWhileItsPidLives) {
  Child& owner = start("sleep 600");
  write("home/THERMAL-HOLD", std::to_string(owner.pid()) + "\ntoo hot\n");
  EXPECT_THAT(run("GPU_HOLD_IGNORE_THERMAL_HOLD=1 gpu-hold -w 0 true"), Exits(0));
  EXPECT_THAT(run("npu-hold -w 0 true"), Exits(0));
  Child& hold = brief_waiter("a", "gpu-hold");
  hold.await_saying("thermal flag");
  EXPECT_THAT(starts(), IsEmpty());
  owner.signal(SIGKILL);
  EXPECT_THAT(hold.wait(), Exits(0));
}

TEST_F(Gates, ALabelWaitsThreeMinutesAfterItsReleaseAndOthersPassIt) {
  EXPECT_THAT(run("gpu-hold -l same true"), Exits(0));
  EXPECT_THAT(read("fleet/gpu-queue/.released-at.same"), testing::MatchesRegex("[0-9]{10}\n"));
  EXPECT_THAT(run("GPU_HOLD_RELEASE_WAIT=0 gpu-hold -w 0 -l same true"), Exits(0));
  Child& again = brief_waiter("same", "gpu-hold");
  again.await_saying("waits 180s");
  EXPECT_THAT(run("gpu-hold -l other job other"), Exits(0));
  run("date -d '-180 seconds' +%s >fleet/gpu-queue/.released-at.same");
  again.wait();
  EXPECT_THAT(starts(), ElementsAre("other", "same"));
}

TEST_F(Gates, AHoldThatEndsHotMakesEveryonePause) {
  env["GPU_HOLD_TCTL_FILE"] = "die";
  EXPECT_THAT(run("echo 50000 >die; gpu-hold sh -c 'echo 84000 >die'"), Exits(0));
  EXPECT_FALSE(exists("fleet/gpu-queue/.cooldown"));
  EXPECT_THAT(run("echo 50000 >die; gpu-hold sh -c 'echo 85000 >die'"), Exits(0));
  EXPECT_THAT(read("fleet/gpu-queue/.cooldown"), testing::MatchesRegex("[0-9]{10} 85\n"));
  EXPECT_THAT(run("echo 50000 >die; gpu-hold -w 0 true"), Exits(75));
  EXPECT_THAT(run("date -d '-180 seconds' '+%s 85' >fleet/gpu-queue/.cooldown; gpu-hold -w 0 true"),
              Exits(0));
}

TEST_F(Gates, AGateThatIsClosedForAllKeepsTheOrder) {
  set_temperature(95);
  brief_waiter("a").await_saying("95C");
  brief_waiter("b");
  Child& last = brief_waiter("c");
  set_temperature(50);
  last.wait();
  EXPECT_THAT(starts(), ElementsAre("a", "b", "c"));
}

}  // namespace
}  // namespace hold::test
