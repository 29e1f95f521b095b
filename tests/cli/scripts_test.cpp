#include "support/box.hpp"

namespace hold::test {
namespace {

using Scripts = Box;

TEST_F(Scripts, EveryStepIsLoggedInTheScriptsWords) {
  const Output output = run("npu-hold -l 'a b' -- sh -c 'exit 3'");
  EXPECT_EQ(output.code, 3);
  const auto line = [](const std::string& text) {
    return testing::MatchesRegex("gpu-hold\\[[0-9]+\\] " + text + " [-0-9]{10}T[:0-9]{8}\\+00:00");
  };
  EXPECT_THAT(lines_of(output.err),
              ElementsAre(line("queued 'a b' as [0-9]{20}\\.a_b"),
                          line("took .*/npu-token after [0-9]+s.*"),
                          line("command exited 3 after [0-9]+s"), line("released .*/npu-token")));
  EXPECT_EQ(read("fleet/npu-queue/.log"), output.err);
}

TEST_F(Scripts, TheGpusLogIsWhereItsVariableSays) {
  const Output output = run("GPU_HOLD_LOG=my.log gpu-hold true");
  EXPECT_THAT(output, Exits(0, {"released " + path("fleet/gpu-token")}));
  EXPECT_EQ(read("my.log"), output.err);
}

TEST_F(Scripts, OptionsEndAtTheFirstOtherWordAndStdinIsEmpty) {
  EXPECT_EQ(run("echo typed | gpu-hold -t 0.5 A=1 sh -c 'cat; echo $A $0' -l").out, "1 -l\n");
}

TEST_F(Scripts, ThePayloadCanProveThatItHoldsTheToken) {
  const Lines seen =
      lines_of(run("npu-hold -l 'a/b' sh -c '[ \"$GPU_HOLD_TICKET\" = \"$(cat "
                   "$GPU_HOLD_HELD_TOKEN)\" ] && printenv"
                   " GPU_HOLD_LABEL GPU_HOLD_HELD_LABEL GPU_HOLD_HELD_QUEUE NPU_HOLD_TICKET'")
                   .out);
  EXPECT_THAT(seen, ElementsAre("a_b", "a/b", path("fleet/npu-queue"),
                                testing::StartsWith("gpu-hold a/b pid ")));
}

TEST_F(Scripts, TheDefaultLabelIsTheCommandAndThePid) {
  Child& hold = start("gpu-hold /usr/bin/printenv GPU_HOLD_LABEL");
  EXPECT_EQ(hold.wait().out, "printenv-" + std::to_string(hold.pid()) + "\n");
}

TEST_F(Scripts, GpuHoldPassesItsOwnVariablesOn) {
  EXPECT_EQ(
      run("GPU_HOLD_MINUTES=5 GPU_QUEUE_DIR=q gpu-hold printenv GPU_HOLD_MINUTES GPU_QUEUE_DIR")
          .out,
      "5\nq\n");
}

TEST_F(Scripts, DashQMovesTheQueueButNotTheToken) {
  EXPECT_THAT(run("gpu-hold -q mine -l a sh -c 'ls mine/*.a fleet/gpu-token'"), Exits(0));
}

TEST_F(Scripts, AWaitThatRunsOutNamesHeadAndToken) {
  holder("a", "gpu-hold");
  EXPECT_THAT(run("gpu-hold -w 0 job b"),
              Exits(75, {"::error::queue never came round after 0s (head: " +
                         tickets("fleet/gpu-queue")[0] + ", token: gpu-hold a pid"}));
  EXPECT_THAT(run("GPU_HOLD_WAIT=1 gpu-hold job b"),
              Exits(75, {"first in the queue, ", "after 1s"}));
}

TEST_F(Scripts, ARemovedTicketGives75) {
  holder("a", "gpu-hold");
  Child& behind = waiter("b", "gpu-hold");
  const std::string ticket = tickets("fleet/gpu-queue")[1];
  remove("fleet/gpu-queue/" + ticket);
  EXPECT_THAT(behind.wait(), Exits(75, {"::error::my ticket " + ticket + " is gone from"}));
}

TEST_F(Scripts, AtTheLimitTheCodeDependsOnHowThePayloadEnded) {
  EXPECT_THAT(run("gpu-hold -t 0.001 sleep 600"), Exits(124, {"max hold of 0.001 min reached"}));
  EXPECT_THAT(run("GPU_HOLD_MINUTES=0.02 gpu-hold sh -c 'trap \"exit 7\" TERM; sleep 600 & wait'"),
              Exits(7));
  EXPECT_THAT(
      run("trap '' TERM; NPU_HOLD_MINUTES=0.001 GPU_HOLD_KILL_GRACE=0.05 npu-hold sleep 600"),
      Exits(137));
}

TEST_F(Scripts, ASignalGives143WhetherItHoldsOrWaits) {
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) {
    const std::string name = std::to_string(signal);
    Child& holding = holder(name, "npu-hold");
    Child& waiting = waiter("w", "npu-hold");
    for (Child* child : {&waiting, &holding}) {
      child->signal(signal);
      EXPECT_THAT(child->wait(), AllOf(Exits(143), testing::Field(&Output::signal, 0)));
    }
    EXPECT_THAT(leftovers(), IsEmpty());
  }
}

TEST_F(Scripts, NpuHoldIgnoresTheGpusNumbers) {
  set_temperature(80);
  EXPECT_THAT(run("GPU_HOLD_MINUTES=0.00001 GPU_HOLD_TCTL_START=10 GPU_HOLD_LOG=l npu-hold -w 0 "
                  "sleep 0.05"),
              Exits(0));
  EXPECT_FALSE(exists("l"));
}

TEST_F(Scripts, VariablesThatMeanNothingHereAreAccepted) {
  EXPECT_THAT(run("GPU_HOLD_POLL=1 GPU_HOLD_REPO=x GPU_HOLD_PROC=y ONEBIT_GPU_HOLD=/none "
                  "GPU_HOLD_WAIT= npu-hold true"),
              Exits(0));
}

TEST_F(Scripts, StaleFilesAreDroppedAndSurvivorsReadOutOnce) {
  Child& dead = start("true");
  dead.wait();
  const std::string pid = std::to_string(dead.pid());
  write("fleet/gpu-queue/00000000000000000001.old", "pid=" + pid + "\n");
  write("fleet/gpu-token", "gpu-hold old pid " + pid + " 2026-01-01T00:00:00+00:00\n");
  write("fleet/gpu-queue/.gpu-hold-survivors", "pid=1 start=2 cmd=stuck\n");
  EXPECT_THAT(run("gpu-hold true"), Exits(0, {"dropped stale ticket", "dropped stale token",
                                              "previous holder left", "stuck"}));
  EXPECT_THAT(run("gpu-hold true").err, Not(HasSubstr("previous holder")));
}

TEST_F(Scripts, UsageErrorsKeepTheirPhrases) {
  EXPECT_THAT(run("gpu-hold -x true"), Exits(2, {"gpu-hold: unknown option"}));
  EXPECT_THAT(run("npu-hold -l a"), Exits(2, {"npu-hold: no command given"}));
  EXPECT_THAT(run("gpu-hold -q journal/queue true"), Exits(2, {"cannot create"}));
  EXPECT_THAT(run("gpu-hold -h").out, HasSubstr("Usage: gpu-hold"));
}

TEST_F(Scripts, OneAttemptNamesTheGateThatStoppedIt) {
  set_temperature(80);
  EXPECT_THAT(run("gpu-hold -w 0 true"),
              Exits(75, {"first in the queue, holding off: die at 80C"}));
  EXPECT_THAT(run("gpu-hold -t abc true"), Exits(2, {"flag -t: 'abc'"}));
}

TEST_F(Scripts, EachTicketVariableIsItsTokensLine) {
  write("check", R"sh(test "$NPU_HOLD_TICKET" = "$(cat fleet/npu-token)")sh");
  for (const std::string hold : {"npu-hold", "hold npu", "hold gpu,npu", "npu-hold gpu-hold"})
    EXPECT_THAT(run(hold + " -- sh check"), Exits(0)) << hold;
}

TEST_F(Scripts, TheyRunThroughBashALinkOrTheirResolvedPath) {
  run("ln -s " HOLD_BIN "/npu-hold link");
  for (const std::string call : {"bash " HOLD_BIN "/npu-hold", "./link", "$(realpath link)"})
    EXPECT_THAT(run(call + " true"), Exits(0, {"took " + path("fleet/npu-token")})) << call;
}

TEST_F(Scripts, TheCommandsKillOfItsGroupSparesTheCaller) {
  EXPECT_EQ(run("gpu-hold -- sh -c 'kill 0'; echo $?").out, "143\n");
}

TEST_F(Scripts, AFollowUpRunsNext) {
  write("first", "GPU_HOLD_ALLOW_NESTED=1 setsid -f gpu-hold -l next -- job next; job first stay");
  Child& first = start("gpu-hold -- sh first");
  await_ticket("next");
  finish("first");
  EXPECT_THAT(first.wait().err, Not(HasSubstr("left running")));
  await_start("next");
}

TEST_F(Scripts, AResetThatIsLoggedAsAWarningIsAFault) {
  write("log",
        "kernel: WARNING: CPU: 3 PID: 9 at drivers/gpu/drm/amd/amdgpu/amdgpu_reset.c:1 "
        "amdgpu_device_gpu_recover+0x1a/0x2b [amdgpu]\n");
  EXPECT_THAT(run("GPU_HOLD_KLOG_FILE=log gpu-hold true"),
              Exits(78, {"refusing: 1 ", "the newest is a GPU reset/hang"}));
}

TEST_F(Scripts, TheLogNamesTheVersion) {
  run("npu-hold true");
  EXPECT_THAT(read("fleet/npu-queue/.log"),
              HasSubstr("with hold " + history()[0]["version"].get<std::string>()));
}

TEST_F(Scripts, OneForAnotherDeviceIsNoFollowUp) {
  Child& outer = start("hold gpu -- GPU_HOLD_ALLOW_NESTED=1 setsid -fw npu-hold job inner stay");
  await_start("inner");
  outer.signal(SIGTERM);
  outer.wait();
  EXPECT_FALSE(lives(pid_of("inner")));
}

TEST_F(Scripts, ButADetachedOneIs) {
  EXPECT_THAT(run("npu-hold setsid -f gpu-hold job next stay").err, Not(HasSubstr("left running")));
  await_start("next");
  EXPECT_TRUE(lives(pid_of("next")));
}

}  // namespace
}  // namespace hold::test
