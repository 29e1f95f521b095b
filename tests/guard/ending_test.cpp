#include "support/guarded.hpp"

namespace hold::test {
namespace {

class Cgroups : public Guarded {
 protected:
  // Root's, without a mark, a descriptor or a variable of the hold's.
  static std::string hidden(const std::string& name) {
    return sudo() + "prlimit --locks=unlimited daemonise job " + name + " stay";
  }
  // As a daemon would start it, in the slice that the hold has written to a file.
  Child& container(const std::string& name) {
    await("a slice", [&] { return has(read("slice"), "\n"); });
    const std::string slice = "/hold.slice/" + lines_of(read("slice"))[0] + "/docker-1.scope";
    Child& child =
        start("WITNESS= " + in_cgroup(slice) + "sh -c 'opens >opened; exec job " + name + " stay'");
    await_start(name);
    return child;
  }
};

TEST_F(Cgroups, RootsChildEndsWithAnOrdinaryAccountsHold) {
  enforce();
  EXPECT_THAT(run(as(kAlice) + "hold npu --settle 0 --grace 50ms -- sh -c '" + hidden("a") +
                  "; until [ -s pid.a ]; do :; done'"),
              Exits(0));
  EXPECT_FALSE(lives(pid_of("a")));
  EXPECT_THAT(outcomes(), ElementsAre(testing::EndsWith(" ok")));
}

TEST_F(Cgroups, AfterADoubleKillTheNextHoldStartsOnlyOnceItIsEmpty) {
  enforce();
  env.erase("WITNESS");
  Child& hold = start(as(kAlice) + "hold npu -- sh -c '" + hidden("a") + "; exec sleep 600'");
  await_start("a");
  kill_guard();
  kill_together({hold.pid(), guardian_of(hold)});
  hold.wait();
  ASSERT_TRUE(lives(pid_of("a")));
  start_guard();
  EXPECT_THAT(run(as(kBob) + "hold npu -- job b"), Exits(0));
  EXPECT_FALSE(lives(pid_of("a")));
  EXPECT_THAT(cgroups_of_holds(), IsEmpty());
}

TEST_F(Cgroups, WhatCannotDieYetKeepsTheNextHoldWaitingAndSayingWhy) {
  if (access("/sys/fs/cgroup/cgroup.kill", W_OK) != 0) GTEST_SKIP() << "needs cgroup.kill";
  enforce();
  Child& hold = start("hold npu -- sh -c 'echo $HOLD_SLICE >slice; exec sleep 600'");
  Child& stuck = container("a");
  const std::string kill_file =
      "/sys/fs/cgroup/hold.slice/" + lines_of(read("slice"))[0] + "/cgroup.kill";
  ASSERT_THAT(run("mount --bind /dev/null " + kill_file), Exits(0));
  kill_together({hold.pid(), guardian_of(hold)});
  Child& next = start("hold npu -- job b");
  next.await_saying("an earlier hold still has processes in the cgroup /hold.slice/hold-");
  EXPECT_EQ(opened("hold gpu --"), "nvidia0");
  EXPECT_THAT(starts(), ElementsAre("a"));
  run("umount " + kill_file);
  EXPECT_EQ(stuck.wait().signal, SIGKILL);
  EXPECT_THAT(next.wait(), Exits(0));
}

TEST_F(Cgroups, AContainerInTheSliceHasTheCardsAndEndsWithTheHold) {
  enforce();
  for (
      const std::string& command :
      {as(kAlice) + "hold gpu --member 1 -- sh -c 'echo $HOLD_SLICE >slice; job a stay'",
       std::string(
           R"sh(bash -c 'eval "$(hold acquire gpu --member 1 --pid $$)"; echo $HOLD_SLICE >slice; job a stay; hold release')sh")}) {
    run("rm -f slice; : >journal");
    Child& hold = start(command);
    await_start("a");
    Child& inside = container("c");
    EXPECT_EQ(read("opened"), "nvidia1\n");
    finish("a");
    EXPECT_THAT(hold.wait(), Exits(0));
    EXPECT_FALSE(lives(inside.pid()));
    EXPECT_EQ(opened(in_cgroup("/hold.slice/" + lines_of(read("slice"))[0])), "")
        << "one that starts late";
  }
}

TEST_F(Cgroups, WhatIsSparedStaysAndLosesTheDevice) {
  enforce();
  write("daemon", "#!/bin/sh\nread -r _ <ask; opens >part; mv part answer");
  ASSERT_THAT(run("chmod +x daemon; mkfifo ask; hold npu --spare daemon -- setsid -f ./daemon"),
              Exits(0));
  EXPECT_THAT(cgroups_of_holds(), IsEmpty());
  EXPECT_THAT(run("timeout 20 sh -c 'echo >ask'"), Exits(0));
  await_file("answer");
  EXPECT_EQ(read("answer"), "\n");
}

TEST_F(Cgroups, AFollowUpLeavesTheHoldAroundItAndKeepsItsOwnDevice) {
  enforce();
  write("follow-up", "job b stay; opens >part; mv part answer");
  Child& outer = start("gpu-hold sh -c 'setsid -f npu-hold sh follow-up; WITNESS= job a stay'");
  await_start("a");
  await_start("b");
  finish("a");
  EXPECT_THAT(outer.wait(), Exits(0));
  finish("b");
  await_file("answer");
  EXPECT_EQ(read("answer"), "accel0\n");
}

TEST_F(Cgroups, TheCommandCanReadItsOwnCgroup) {
  enforce();
  EXPECT_THAT(
      run(as(kAlice) +
          "hold npu -- sh -c 'cat /sys/fs/cgroup$(sed -n s/^0:://p /proc/self/cgroup)/cpu.stat'"),
      Exits(0));
}

TEST_F(Cgroups, ALostLeaseCostsItsShellTheDeviceAndNotItsLife) {
  enforce();
  Child& shell =
      start(R"sh(bash -c 'eval "$(hold acquire npu --pid $$)"; WITNESS= job a stay; opens')sh");
  await_start("a");
  const pid_t hold = status()["holders"][0]["pid"];
  const pid_t guardian = std::stoi(run("sed -n s/^guardian=//p run/npu/held.*").out);
  kill_together({hold, guardian});
  EXPECT_EQ(opened("hold npu --"), "accel0");
  finish("a");
  EXPECT_THAT(shell.wait(), AllOf(Exits(0), testing::Field(&Output::out, "\n")));
}

TEST_F(Cgroups, ASweepFindsWhatHasShedTheLeasesVariables) {
  enforce();
  EXPECT_THAT(
      run(R"sh(eval "$(hold acquire npu --pid $$ --sweep --grace 50ms)"; daemonise job a stay
      until [ -s pid.a ]; do :; done; hold release)sh"),
      Exits(0));
  EXPECT_FALSE(lives(pid_of("a")));
}

TEST_F(Cgroups, TheRecordCountsWhatTheHoldDidNotWaitFor) {
  enforce();
  const std::string burn = "python3 -c 'import time\nwhile time.process_time() < 0.2: pass'";
  ASSERT_THAT(run("eval \"$(hold acquire npu --pid $$)\"; " + burn + "; hold release"), Exits(0));
  EXPECT_GE(last_record("npu")["cpu_s"], 0.2);
  EXPECT_TRUE(last_record("npu").contains("peak_memory_bytes"));
}

TEST_F(Cgroups, TheHoldsCgroupIsBelowTheCallersOwn) {
  enforce();
  EXPECT_THAT(run(in_cgroup("/ci.service") + "hold npu -- grep ^0:: /proc/self/cgroup").out,
              testing::StartsWith("0::/ci.service/hold-"));
}

}  // namespace
}  // namespace hold::test
