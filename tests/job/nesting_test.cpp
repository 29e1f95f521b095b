#include "support/box.hpp"

namespace hold::test {
namespace {

using Nesting = Box;

TEST_F(Nesting, ThePayloadLosesTheQueueEnvironment) {
  const Lines lost{"HOLD_TIME=5m",           "HOLD_WAIT=9s",
                   "HOLD_GRACE=1s",          "NPU_HOLD_MINUTES=5",
                   "NPU_HOLD_WAIT=9",        "GPU_QUEUE_DIR=q",
                   "GPU_TOKEN_FILE=t",       "GPU_HOLD_LOG=l",
                   "GPU_HOLD_MINUTES=5",     "GPU_HOLD_WAIT=9",
                   "GPU_HOLD_TCTL_START=99", "GPU_HOLD_RELEASE_WAIT=0",
                   "GPU_HOLD_COOLDOWN=0",    "GPU_HOLD_IGNORE_THERMAL_HOLD=1"};
  std::string variables = "HOLD_MINE=kept ";
  for (const std::string& variable : lost) variables += variable + " ";
  for (const std::string hold : {"hold npu", "npu-hold"}) {
    const Lines seen = lines_of(run(variables + hold + " -- env").out);
    for (const std::string& variable : lost)
      EXPECT_THAT(seen, Not(testing::Contains(variable))) << hold;
    EXPECT_THAT(
        seen, testing::IsSupersetOf(
                  Lines{"ONEBIT_HOLD_DIR=" + path("fleet"), "HOLD_CONFIG=" + path("hold.toml"),
                        "HOLD_RUNTIME_DIR=" + path("run"), "HOLD_DEVICES=npu", "HOLD_MINE=kept"}));
  }
}

TEST_F(Nesting, AGpuHoldInsideAnNpuHoldQueuesForTheGpu) {
  holder("g", "WITNESS=gpu hold gpu");
  Child& both = start("GPU_QUEUE_DIR=elsewhere npu-hold -- gpu-hold -l inner -- job inner");
  await_ticket("inner");
  EXPECT_EQ(tickets("fleet/gpu-queue").size(), 2U);
  finish("g");
  EXPECT_THAT(both.wait(), Exits(0));
}

TEST_F(Nesting, TheSameDeviceIsRefusedAtAnyDepth) {
  for (const std::string inner : {"hold npu", "npu-hold", "hold gpu -- hold npu",
                                  "gpu-hold -- sh -c 'npu-hold $0 $1'", "setsid -w hold npu"}) {
    EXPECT_THAT(run("hold npu -l outer -- " + inner + " job a"),
                Exits(2, {"REFUSED: refusing to queue inside the ticket of 'outer'"}))
        << inner;
  }
  EXPECT_THAT(starts(), IsEmpty());
  EXPECT_THAT(leftovers(), IsEmpty());
}

TEST_F(Nesting, AClearedEnvironmentHidesNothing) {
  const std::string cleared =
      "env -i PATH=$PATH HOME=$HOME ONEBIT_HOLD_DIR=$ONEBIT_HOLD_DIR"
      " HOLD_CONFIG=$HOLD_CONFIG HOLD_RUNTIME_DIR=$HOLD_RUNTIME_DIR ";
  EXPECT_THAT(run("hold npu -- " + cleared + "hold npu -- true"), Exits(2, {"REFUSED"}));
  EXPECT_THAT(run("hold npu -- " + cleared + "prlimit --locks=unlimited hold npu -- true"),
              Exits(2, {"REFUSED"}));
  EXPECT_THAT(run(script("s") + cleared + "hold inside npu"), Exits(1));
  EXPECT_THAT(run(script("s") + "sh -c \"" + cleared + "hold npu -- true; exit \\$?\""),
              Exits(2, {"REFUSED"}));
}

TEST_F(Nesting, InsideAScriptsHoldItIsRefusedToo) {
  EXPECT_THAT(run(script("outer") + "hold npu -- job a"),
              Exits(2, {"inside the ticket of 'outer'"}));
  EXPECT_THAT(run(script("outer") + "hold inside npu"), Exits(0));
}

TEST_F(Nesting, ReenterRunsUnderTheOuterHold) {
  EXPECT_THAT(
      run("hold npu -l outer -- hold npu --reenter -- sh -c 'ls fleet/npu-queue | wc -l; exit 7'"),
      AllOf(Exits(7), testing::Field(&Output::out, "1\n")));
  EXPECT_THAT(run("hold npu -- hold npu --reenter -t 50ms -- sleep 600"), Exits(124));
}

TEST_F(Nesting, ReenterOutsideAHoldWaitsLikeAnyOther) {
  holder("a");
  EXPECT_THAT(run("hold npu --reenter -n -- job b"), Exits(75));
}

TEST_F(Nesting, InsideIsTrueOnlyForTheDevicesHeldAroundIt) {
  EXPECT_THAT(run("hold inside npu"), Exits(1));
  EXPECT_THAT(run("hold npu -- hold inside npu"), Prints(""));
  EXPECT_THAT(run("hold npu -- hold inside gpu"), Exits(1));
  EXPECT_THAT(run("hold npu -- hold gpu -- sh -c 'hold inside npu && hold inside gpu'"), Exits(0));
  holder("a");
  EXPECT_THAT(run("hold inside npu"), Exits(1)) << "somebody else's hold";
}

TEST_F(Nesting, TheEnvironmentOfAnEndedHoldCountsForNothing) {
  EXPECT_THAT(run("hold npu -- bash -c 'export -p' >saved"), Exits(0));
  EXPECT_THAT(run(". ./saved; hold inside npu"), Exits(1));
  EXPECT_THAT(run(". ./saved; hold npu -- echo ran"), Prints("ran\n"));
}

TEST_F(Nesting, RelativeDirectoriesMeanTheSameAfterACd) {
  EXPECT_THAT(run("ONEBIT_HOLD_DIR=fleet HOLD_CONFIG=hold.toml hold npu -- sh -c 'cd home; hold "
                  "gpu -- ls ../fleet/gpu-token'"),
              Prints("../fleet/gpu-token\n"));
}

}  // namespace
}  // namespace hold::test
