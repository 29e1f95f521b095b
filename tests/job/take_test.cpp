#include "support/box.hpp"

namespace hold::test {
namespace {

using Take = Box;

TEST_F(Take, AFreeDeviceIsTakenInSilenceAndNothingIsLeft) {
  EXPECT_THAT(run("hold npu -- echo hi"), Prints("hi\n"));
  EXPECT_THAT(leftovers(), IsEmpty());
}

TEST_F(Take, ArgumentsReachTheCommandUntouched) {
  EXPECT_THAT(run("hold npu printf '[%s]' -t '' 'a b' -- '$HOME' '*' --help"),
              Prints("[-t][][a b][--][$HOME][*][--help]"));
}

TEST_F(Take, OptionsMayStandOnEitherSideOfTheDevice) {
  EXPECT_THAT(run("hold -l x npu -nt5 --grace=1s -- sh -c 'echo $GPU_HOLD_LABEL'"), Prints("x\n"));
}

TEST_F(Take, TheCommandReadsTheCallersStdin) {
  EXPECT_THAT(run("echo typed | hold npu -- cat"), Prints("typed\n"));
}

TEST_F(Take, LeadingAssignmentsSetVariables) {
  EXPECT_THAT(run("hold npu -- A=1 B='x y' sh -c 'echo $A$B'"), Prints("1x y\n"));
}

TEST_F(Take, EveryExitCodeIsPassedOn) {
  EXPECT_THAT(run("for n in {0..255}; do hold npu -- sh -c \"exit $n\"; echo $?; done |"
                  " diff - <(seq 0 255)"),
              Prints(""));
}

TEST_F(Take, FailuresToRunHaveTheShellsCodes) {
  write("plain", "echo never\n");
  EXPECT_THAT(run("hold npu -- no-such-program"),
              Exits(127, {"no-such-program: command not found"}));
  EXPECT_THAT(run("hold npu -- ./plain"), Exits(126, {"Permission denied"}));
  EXPECT_THAT(run("hold npu -- /"), Exits(126, {"Is a directory"}));
  EXPECT_THAT(run("hold npu -- sh -c 'kill -USR1 $$'"), Exits(128 + SIGUSR1));
  EXPECT_THAT(leftovers(), IsEmpty());
}

TEST_F(Take, AScriptWithoutAFirstLineRunsInTheShell) {
  write("bare", "echo ran $1\n");
  EXPECT_THAT(run("chmod +x bare; hold npu -- ./bare well"), Prints("ran well\n"));
}

TEST_F(Take, TheTicketAndTheTokenStandWhileTheCommandRuns) {
  const std::string pid = std::to_string(holder("a").pid());
  EXPECT_THAT(read("fleet/npu-token"),
              testing::MatchesRegex("gpu-hold a pid " + pid + " [-0-9]{10}T[:0-9]{8}\\+00:00\n"));
  ASSERT_THAT(tickets(), ElementsAre(testing::MatchesRegex("[0-9]{20}\\.a")));
  EXPECT_THAT(read("fleet/npu-queue/" + tickets()[0]),
              testing::StartsWith("pid=" + pid + "\nlabel=a\ncmd=job a stay\nenqueued=20"));
}

TEST_F(Take, DevicesDoNotWaitForEachOther) {
  holder("a");
  EXPECT_THAT(run("hold gpu -n -- echo free"), Prints("free\n"));
}

TEST_F(Take, ADeviceMayComeFromTheConfigOrFromItsQueue) {
  write("hold.toml", "[device.fpga]\n");
  EXPECT_THAT(run("unset ONEBIT_HOLD_DIR; ONEBIT_HOLD_DIR=fleet hold fpga --quiet -- echo a"),
              Prints("a\n"));
  EXPECT_THAT(run("mkdir fleet/tpu-queue; hold tpu -- ls fleet/tpu-token"),
              Prints("fleet/tpu-token\n"));
}

TEST_F(Take, VerboseTellsEveryStepOnStderr) {
  const Output output = run("hold npu -v -l a -- true");
  EXPECT_THAT(output, Exits(0, {"queued 'a'", "took npu", "command exited 0", "released"}));
  EXPECT_EQ(output.out, "");
}

TEST_F(Take, TheTimeLimitGives124WhateverTheCommandReturns) {
  EXPECT_THAT(run("hold npu -t 50ms -- job a stay"), Exits(124, {"time limit of 50ms reached"}));
  EXPECT_THAT(run("trap '' TERM; hold npu -t 50ms --grace 50ms -- job b stay"),
              Exits(124, {"killing what still runs"}));
  // With TERM blocked from the start, the command sees it however late it looks, and exits 0.
  EXPECT_THAT(run("env --block-signal=TERM hold npu -t 50ms -- bash -c 'until grep -q "
                  "\"^ShdPnd.*4000$\" /proc/$$/status; do :; done; echo saw it'"),
              AllOf(Exits(124), testing::Field(&Output::out, "saw it\n")));
  EXPECT_THAT(leftovers(), IsEmpty());
}

TEST_F(Take, WaitingDoesNotCountAgainstTheTimeLimit) {
  holder("a");
  Child& limited = waiter("b", "hold npu -t 200ms");
  limited.await_saying("waiting");
  run("hold npu -w 300ms -- true");
  finish("a");
  EXPECT_THAT(limited.wait(), Exits(124));
  EXPECT_GE(history().back()["wait_s"], 0.3);
  EXPECT_GE(history().back()["run_s"], 0.2);
}

}  // namespace
}  // namespace hold::test
