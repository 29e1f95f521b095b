#include "support/measuring.hpp"

namespace hold::test {
namespace {

class Background : public Measuring {
 protected:
  Child& work(const std::string& name, const std::string& hold = "hold background") {
    return holder(name, "HOLD_DEVICES=" + name + " " + hold);
  }
};

TEST_F(Background, ItRunsAtOnceBesideOthersAndHasNoDevice) {
  write("hold.toml", "time = '1ms'\ncleanup = 'false'\nstart_below = 1\n");
  set_temperature(50);
  work("first");
  EXPECT_THAT(
      run("echo in | hold background -- sh -c 'cat; env | grep -c ^GPU_HOLD; exit 3'"),
      AllOf(Exits(3), testing::Field(&Output::out, "in\n0\n"), testing::Field(&Output::err, "")));
  EXPECT_THAT(run("hold background hold background true"), Prints(""));
  EXPECT_THAT(run("hold status").out, testing::ContainsRegex("background:.*running +first"));
  EXPECT_THAT(run("hold cancel first").out, HasSubstr("in the background"));
  EXPECT_THAT(run("hold history background").out, HasSubstr("cancelled"));
  EXPECT_THAT(leftovers(), IsEmpty());
}

TEST_F(Background, ItIsStoppedBeforeTheMeasurementStartsAndGoesOnAfterRestore) {
  work("build");
  const std::string is_stopped =
      "grep -q \"^State:.T\" /proc/" + std::to_string(pid_of("build")) + "/status";
  write("hold.toml",
        "[device.npu]\nprepare = '" + is_stopped + "'\nrestore = '" + is_stopped + "'\n");
  Child& measurement = holder("m", "hold npu --measure");
  EXPECT_EQ(json("hold status --json")["background"]["holders"][0]["paused"], true);
  finish("m");
  EXPECT_THAT(measurement.wait(), Exits(0));
  await_state("build", 'S');
}

TEST_F(Background, ItsLoadClosesNoGate) {
  start("hold background -- " + burner("build"));
  start(burner("other"));
  const Output output = run("HOLD_QUIET_CPU=0.05 hold npu --measure -w 0 -- true");
  EXPECT_THAT(output, AllOf(Exits(75), testing::Field(&Output::err, Not(HasSubstr("build")))));
}

TEST_F(Background, AnotherAccountsMeasurementPausesIt) {
  NEEDS_ACCOUNTS();
  work("build", as(kAlice) + "hold background");
  holder("m", as(kBob) + "hold npu --measure");
  EXPECT_EQ(state_of(pid_of("build")), 'T');
}

TEST_F(Background, ItGoesOnWhenTheMeasurementIsKilled) {
  work("build");
  Child& measurement = holder("m", "hold npu --measure");
  kill_together({measurement.pid(), guardian_of(measurement)});
  await_state("build", 'S');
}

TEST_F(Background, WorkThatStartsDuringAMeasurementIsPausedAndItsLimitStands) {
  Child& measurement = holder("m", "hold npu --measure");
  Child& build = start("hold background -v -t 1s -- sleep 600");
  build.await_saying("paused for a measurement");
  run("sleep 1.2");
  EXPECT_FALSE(build.has_ended());
  finish("m");
  measurement.wait();
  EXPECT_THAT(build.wait(), Exits(124, {"time limit of 1s reached"}));
  EXPECT_GE(json("hold history background --json")["paused_s"], 1.2);
}

TEST_F(Background, APauseLastsMaxPauseAtMostAndTheNextMeasurementPausesItAgain) {
  Child& build = work("build", "HOLD_MAX_PAUSE=1s hold background");
  Child& first = holder("first", "hold npu --measure");
  build.await_saying("continuing beside a measurement");
  await_state("build", 'S');
  Child& second = start("hold gpu --measure -- grep -q '^State:.T' /proc/" +
                        std::to_string(pid_of("build")) + "/status");
  EXPECT_THAT(second.wait(), Exits(0));
  EXPECT_FALSE(first.has_ended());
}

TEST_F(Background, PausedWorkCanBeEnded) {
  Child& interrupted = work("a");
  Child& cancelled = work("b");
  holder("m", "hold npu --measure");
  interrupted.signal(SIGHUP);
  EXPECT_THAT(interrupted.wait(), Exits(128 + SIGHUP));
  run("hold cancel b");
  EXPECT_THAT(cancelled.wait(), Exits(143));
}

TEST_F(Background, WhatWasStoppedBeforeStaysStopped) {
  start("hold background -- sh -c 'HOLD_DEVICES=a job a stay & HOLD_DEVICES=b job b stay'");
  await_start("a");
  await_start("b");
  stop(pid_of("a"));
  run("hold npu --measure -- true");
  await_state("b", 'S');
  EXPECT_EQ(state_of(pid_of("a")), 'T');
}

TEST_F(Background, TheNextHoldEndsPausedWorkThatHasLostItsHold) {
  Child& build = daemon_holder("build", "hold background");
  holder("m", "hold gpu --measure");
  ASSERT_EQ(state_of(pid_of("build")), 'T');
  kill_together({build.pid(), guardian_of(build)});
  build.wait();
  EXPECT_THAT(run("hold npu -- true"),
              Exits(0, {"killed what the lost hold 'build' left running"}));
  EXPECT_FALSE(lives(pid_of("build")));
  EXPECT_THAT(run("hold history background").out, HasSubstr("lost"));
}

TEST_F(Background, StatusAndDoctorNameLostWorkThatHasClosedItsFiles) {
  Child& build = daemon_holder("build", "hold background");
  EXPECT_THAT(run("hold doctor").out, Not(HasSubstr("was lost")));
  kill_together({build.pid(), guardian_of(build)});
  build.wait();
  EXPECT_THAT(run("hold doctor").out,
              AllOf(HasSubstr("problem: the background work 'build' was lost"),
                    HasSubstr("hold background -- true")));
  EXPECT_THAT(run("hold status").out, HasSubstr("'build' was lost"));
  EXPECT_THAT(run("hold background -- true"), Exits(0));
  EXPECT_FALSE(lives(pid_of("build")));
  EXPECT_THAT(run("hold doctor").out, Not(HasSubstr("was lost")));
}

TEST_F(Background, AHoldInsideItIsNotPausedWhileItHasADevice) {
  write("script", "HOLD_DEVICES=x job beside stay & hold gpu -- job inner stay");
  start("hold background -- sh script");
  await_start("beside");
  await_start("inner");
  holder("m", "hold npu --measure");
  EXPECT_EQ(state_of(pid_of("beside")), 'T');
  EXPECT_EQ(state_of(pid_of("inner")), 'S');
}

TEST_F(Background, AHoldInsideItGetsNoHeadStart) {
  holder("a");
  brief_waiter("b");
  Child& inner = brief_waiter("c", "hold background hold npu");
  finish("a");
  inner.wait();
  EXPECT_THAT(starts(), ElementsAre("a", "b", "c"));
}

TEST_F(Background, ALazyHoldInsideItIsPausedOnlyWithoutItsDevice) {
  write("node", "");
  write("hold.toml", "[device.gpu]\nnodes = ['" + path("node") + "']\n");
  start("hold background -- hold gpu --lazy -- env HOLD_DEVICES=x job idle stay");
  start("hold background -- hold gpu --lazy -- sh -c 'exec job busy stay 5<node'");
  await_start("idle");
  await_start("busy");
  holder("m", "hold npu --measure");
  EXPECT_EQ(state_of(pid_of("idle")), 'T');
  EXPECT_EQ(state_of(pid_of("busy")), 'S');
}

TEST_F(Background, AMeasurementInsideItPausesAllButItselfAndItsReaders) {
  write("hold.toml", "quiet_cpu = 10000\n");
  write("bench", "head -c 1000000 /dev/zero; grep -q '^State:.T' /proc/$(cat pid.beside)/status");
  write("script",
        "set -o pipefail; HOLD_DEVICES=x job beside stay & until test -s pid.beside; do sleep "
        "0.01; done; "
        "hold npu --measure -- sh bench | cat | wc -c; code=$?; kill $!; exit $code");
  const Output output = run("hold background -- bash script");
  EXPECT_THAT(output, Exits(0));
  EXPECT_EQ(output.out, "1000000\n");
}

TEST_F(Background, ALeaseInsideItKeepsItsShellRunning) {
  write("hold.toml", "quiet_cpu = 10000\n");
  EXPECT_THAT(run("hold background -- bash -c 'eval \"$(hold acquire npu --measure --pid $$)\"; "
                  "sleep 0.3; hold release'"),
              Exits(0, {"measurement clean"}));
}

TEST_F(Background, InsideAHoldItIsNeverPaused) {
  EXPECT_THAT(run("hold npu --measure -- hold background -- sleep 0.2"),
              Exits(0, {"no measurement pauses it"}));
}

TEST_F(Background, ItCanBeDetachedAndComeAfterAJob) {
  EXPECT_THAT(run("hold npu --detach -l train -- job train stay"), Exits(0));
  EXPECT_THAT(run("hold background --detach -l plot --after train -- echo plotted"), Exits(0));
  EXPECT_THAT(run("hold status").out, HasSubstr("waits for 'train'"));
  await_start("train");
  finish("train");
  EXPECT_THAT(run("hold wait plot"), Exits(0));
  EXPECT_EQ(run("hold logs plot").out, "plotted\n");
}

TEST_F(Background, AConfiguredDeviceKeepsTheName) {
  write("hold.toml", "[device.background]\n");
  EXPECT_EQ(run("hold background -- printenv HOLD_DEVICES").out, "background\n");
}

TEST_F(Background, PausedWorkOutlivesTheShellThatStartedIt) {
  Child& shell = start(
      "bash -c 'set -m; HOLD_DEVICES=x hold background -l b -- job build stay & disown; "
      "until test -e leave; do sleep 0.01; done'");
  await_start("build");
  holder("m", "hold npu --measure");
  write("leave", "");
  shell.wait();
  finish("m");
  finish("build");
  await("its record", [&] { return has(run("hold history background").out, " b "); });
  EXPECT_THAT(run("hold history background --json").out, HasSubstr("\"outcome\":\"ok\""));
}

TEST_F(Background, AHarnessThatReadsAMeasurementThroughATerminalGoesOn) {
  write("hold.toml", "quiet_cpu = 10000\n");
  EXPECT_THAT(run("hold background -- script -qec 'hold npu --measure -- head -c 300000 /dev/zero' "
                  "/dev/null >/dev/null"),
              Exits(0));
}

TEST_F(Background, WhatWasSuspendedDuringThePauseStaysStopped) {
  work("build");
  Child& measurement = holder("m", "hold npu --measure");
  kill(pid_of("build"), SIGTSTP);
  finish("m");
  measurement.wait();
  await("the pause to end",
        [&] { return json("hold status --json")["background"]["holders"][0]["paused"] == false; });
  EXPECT_EQ(state_of(pid_of("build")), 'T');
}

}  // namespace
}  // namespace hold::test
