#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>
#include <random>
#include "support/box.hpp"

namespace hold::test {
namespace {

using Kills = Box;

enum class Victim { kHold, kGuardian, kBoth, kGroup, kGroupAndGuardian };

void PrintTo(Victim victim, std::ostream* out) {
  *out << std::array{"hold", "guardian", "both", "group",
                     "group and guardian"}[static_cast<int>(victim)];
}

class AnyKill : public Box, public testing::WithParamInterface<std::tuple<Victim, int>> {};

TEST_P(AnyKill, ADaemonIsGoneBeforeTheNextStarts) {
  const auto [victim, signal] = GetParam();
  Child& first = daemon_holder("a", "prlimit --core=0 hold npu --grace 20ms");
  Child& next = brief_waiter("b");
  next.await_saying("held by 'a'");
  const pid_t guardian = guardian_of(first);
  if (victim == Victim::kHold || victim == Victim::kBoth) kill(first.pid(), signal);
  if (victim == Victim::kGroup || victim == Victim::kGroupAndGuardian) kill(-first.pid(), signal);
  if (victim != Victim::kHold && victim != Victim::kGroup) kill(guardian, signal);

  EXPECT_THAT(next.wait(), Exits(0));
  EXPECT_FALSE(lives(pid_of("a")));
  EXPECT_NE(first.wait().code, 0);
  EXPECT_THAT(outcomes(), ElementsAre(signal == SIGKILL ? testing::Matcher<std::string>("a lost")
                                                        : testing::StartsWith("a "),
                                      "b ok"));
  EXPECT_THAT(run("hold npu -n -- true"), Exits(0));
  EXPECT_THAT(leftovers(), IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(
    Kills, AnyKill,
    testing::Combine(testing::Values(Victim::kHold, Victim::kGuardian, Victim::kBoth,
                                     Victim::kGroup, Victim::kGroupAndGuardian),
                     testing::Values(SIGKILL, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGSEGV)));

TEST_F(Kills, AKilledGroupIsLostThoughItsCommandDiesFirst) {
  Child& hold = holder("a");
  const pid_t guardian = guardian_of(hold);
  // A tracer can halt even a killed process on its way out.
  ASSERT_EQ(ptrace(PTRACE_SEIZE, hold.pid(), 0, PTRACE_O_TRACEEXIT), 0);
  kill(-hold.pid(), SIGKILL);
  await("the guardian's end", [&] { return !lives(guardian); });
  EXPECT_THAT(outcomes(), ElementsAre("a lost"));
  waitpid(hold.pid(), nullptr, 0);
  ptrace(PTRACE_DETACH, hold.pid(), 0, 0);
}

TEST_F(Kills, ATermToTheGroupIsACancelThoughHoldIsSlowToRelayIt) {
  Child& hold = holder("a");
  const pid_t guardian = guardian_of(hold);
  stop(hold.pid());
  kill(-hold.pid(), SIGTERM);
  await("the guardian's end", [&] { return !lives(guardian); });
  EXPECT_THAT(outcomes(), ElementsAre("a cancelled"));
  hold.signal(SIGCONT);
  EXPECT_THAT(hold.wait(), Exits(143));
}

TEST_F(Kills, WithBothDeadTheNextKillsTheDaemonAndRecordsTheLoss) {
  lose_hold("a");
  ASSERT_TRUE(lives(pid_of("a")));
  EXPECT_THAT(status()["reason"].get<std::string>(), HasSubstr("'a' was lost"));
  EXPECT_THAT(run("hold npu -n -l b -- job b"),
              Exits(0, {"killed what the lost hold 'a' left running: job (pid " +
                        std::to_string(pid_of("a"))}));
  EXPECT_THAT(outcomes(), ElementsAre("a lost", "b ok"));
  EXPECT_EQ(history()[0]["exit_code"], nullptr);
  EXPECT_NE(history()[0]["started"], nullptr);
  EXPECT_THAT(leftovers(), IsEmpty());
}

TEST_F(Kills, OneThatDroppedItsMarkIsFoundByItsDescriptorFromAnyQueue) {
  for (const std::string name : {"here", "elsewhere"}) {
    Child& hold = start("hold npu -- bash -c 'ulimit -x unlimited; setsid -f job " + name +
                        " stay; exec sleep 600'");
    await_start(name);
    kill_together({hold.pid(), guardian_of(hold)});
    const char* fleet = name == "here" ? "" : "ONEBIT_HOLD_DIR=none";
    EXPECT_THAT(run(fleet + std::string(" hold npu -- job next")), Exits(0, {"killed what"}));
    EXPECT_FALSE(lives(pid_of(name)));
  }
}

TEST_F(Kills, ThePayloadOfANestedHoldIsFoundToo) {
  Child& outer = start("hold npu -- hold gpu -- sh -c 'daemonise job a stay; exec sleep 600'");
  await_start("a");
  const pid_t inner = status("gpu")["holders"][0]["pid"];
  const pid_t inner_guardian = std::stoi(run("pgrep -P " + std::to_string(inner)).out);
  kill_together({outer.pid(), guardian_of(outer), inner, inner_guardian});
  EXPECT_THAT(run("hold npu -- job b"), Exits(0, {"killed what"}));
}

TEST_F(Kills, RecoverySparesAHoldOnAnotherDevice) {
  holder("other", "WITNESS=gpu hold gpu");
  lose_hold("a");
  EXPECT_THAT(run("hold npu -- job b"), Exits(0));
  EXPECT_TRUE(lives(pid_of("other")));
}

TEST_F(Kills, ThreeNestedShellsAndADaemonAreAllGoneFirst) {
  write("inner", "daemonise job daemon stay; WITNESS=2 job deep stay; :");
  Child& first = start(R"(hold npu --grace 20ms -- sh -c 'sh -c "sh inner; :"; :')");
  await_start("daemon");
  await_start("deep");
  Child& next = start("hold npu -- sh -c 'job b; WITNESS=2 job c'");
  first.signal(SIGTERM);
  EXPECT_THAT(next.wait(), Exits(0));
  EXPECT_FALSE(lives(pid_of("daemon")) || lives(pid_of("deep")));
}

TEST_F(Kills, APayloadThatKeepsForkingIsCaught) {
  write("hop", "[ -e hopped ] || : >hopped; sh hop &");
  Child& hold = start("hold npu -- sh -c 'exec 9>>witness; flock 9; sh hop; exec sleep 600'");
  await_file("hopped");
  kill_together({hold.pid(), guardian_of(hold)});
  EXPECT_THAT(run("hold npu -- job b"), Exits(0));
}

TEST_F(Kills, AKilledWaiterNeverRunsAndLeavesNothing) {
  holder("a");
  Child& head = brief_waiter("head");
  Child& middle = brief_waiter("middle");
  Child& last = brief_waiter("last");
  guardian_of(head);
  head.signal(SIGKILL);
  middle.signal(SIGKILL);
  last.await_saying("position 1");
  finish("a");
  EXPECT_THAT(last.wait(), Exits(0));
  EXPECT_THAT(starts(), ElementsAre("a", "last"));
  EXPECT_THAT(leftovers(), IsEmpty());
}

TEST_F(Kills, AWaiterWhoseGuardianIsKilledKeepsItsPlace) {
  holder("a");
  Child& head = brief_waiter("b");
  Child& last = brief_waiter("c");
  const pid_t guardian = guardian_of(head);
  kill(guardian, SIGKILL);
  await("another guardian", [&] { return guardian_of(head) != guardian; });
  finish("a");
  EXPECT_THAT(head.wait(), Exits(0));
  last.wait();
  EXPECT_THAT(outcomes(), ElementsAre("a ok", "b ok", "c ok"));
}

TEST_F(Kills, AKilledGuardianGives125) {
  Child& hold = daemon_holder("a");
  kill(guardian_of(hold), SIGKILL);
  EXPECT_THAT(hold.wait(), Exits(125, {"the hold is lost: its guardian"}));
  EXPECT_FALSE(lives(pid_of("a")));
  EXPECT_THAT(leftovers(), IsEmpty());
}

TEST_F(Kills, OneThatIsStoppedStillActsOnTheOthersDeath) {
  for (const bool hold_is_stopped : {true, false}) {
    const std::string name = hold_is_stopped ? "a" : "b";
    Child& hold = daemon_holder(name);
    const pid_t guardian = guardian_of(hold);
    stop(hold.pid());
    if (!hold_is_stopped) kill(guardian, SIGSTOP);
    kill(hold_is_stopped ? guardian : hold.pid(), SIGKILL);
    EXPECT_THAT(run("hold npu -- job next"), Exits(0));
  }
}

TEST_F(Kills, AKilledKeeperStrandsNobody) {
  for (const bool with_guardian : {false, true}) {
    const std::string name = with_guardian ? "both" : "alone";
    Child& keeper = daemon_holder(name, "hold-keeper npu --linger 0");
    if (with_guardian) kill_together({keeper.pid(), guardian_of(keeper)});
    keeper.signal(SIGKILL);
    EXPECT_THAT(run("hold npu -- job next"), Exits(0));
    EXPECT_THAT(outcomes(), Contains(name + " lost"));
  }
}

TEST_F(Kills, WhatAKilledScriptLeftIsEndedFirst) {
  Child& theirs = start(script("s") + "job s stay");
  await_start("s");
  theirs.signal(SIGKILL);
  EXPECT_THAT(run("hold npu -- job b"),
              Exits(0, {"killed what a script that was killed left running"}));
}

// The delays are the input here: most fall in the few milliseconds of the start.
TEST_F(Kills, ASignalJustAfterLaunchLeavesNothing) {
  std::mt19937 random(3);
  for (int round = 0; round < 500; ++round) {
    const int signal = std::array{SIGINT, SIGTERM, SIGKILL}[round % 3];
    Child& hold = start("hold npu -- sleep 600");
    usleep(random() % (round % 10 == 0 ? 50'000 : 8'000));
    hold.signal(signal);
    ASSERT_EQ(hold.wait().code, 128 + signal) << round << hold.err();
    if (signal != SIGKILL) {
      ASSERT_THAT(leftovers(), IsEmpty()) << round;
    } else {
      ASSERT_THAT(run("hold npu -w 20 -- true"), Exits(0)) << round;
    }
  }
}

// A runner signals the step's shell, and later kills every process that has the job's variable.
TEST_F(Kills, ACancelledCiJobLeavesNothingAndItsWaiterNeverRuns) {
  env["RUNNER_TRACKING_ID"] = path("job");
  Child& step = start(
      "bash -c 'hold npu -- sh -c \"daemonise job a stay; exec sleep 600\" &"
      " until [ -e pid.a ]; do sleep 0.01; done; hold npu -l never -- job never; :'");
  env.erase("RUNNER_TRACKING_ID");
  await_ticket("never");
  step.signal(SIGTERM);
  step.wait();
  run("all=$(grep -lz \"^RUNNER_TRACKING_ID=$BOX/job\" /proc/[0-9]*/environ | cut -d/ -f3); kill "
      "-STOP $all; kill -9 $all");
  EXPECT_THAT(run("hold npu -- job next"), Exits(0));
  EXPECT_THAT(starts(), ElementsAre("a", "next"));
}

TEST_F(Kills, AHoldWithFewDescriptorsNeverTakesAFailedLookForAnEmptyDevice) {
  lose_hold("a");
  const Output output =
      run("for n in {4..80}; do prlimit --nofile=$n hold npu -n -- job b 2>/dev/null && break; "
          "done; echo $n");
  EXPECT_GT(std::stoi(output.out), 10);
  EXPECT_THAT(starts(), ElementsAre("a", "b"));
}

TEST_F(Kills, AnOrphanThatMayBeAnEarlierChildsIsWaitedForAndNotSignalled) {
  write("hidden", "ulimit -x unlimited; daemonise job a stay; exec sleep 600");
  Child& hold = start("bash -c 'sleep 600 & exec hold npu -- bash hidden'");
  await_start("a");
  kill(std::stoi(run("pgrep -x hold -P " + std::to_string(hold.pid())).out), SIGKILL);
  EXPECT_THAT(hold.wait(), Exits(125));
  EXPECT_THAT(run("hold npu -n -- job b"), Exits(75, {"may have left job (pid", "--force"}));
  EXPECT_THAT(run("hold resume npu --force"), Exits(0));
  EXPECT_TRUE(lives(pid_of("a")));
}

TEST_F(Kills, ACommandWithoutMarkOrDescriptorsIsFoundByItsEnvironment) {
  write("bare", "ulimit -x unlimited; for fd in {50..60}; do exec {fd}>&-; done; job a stay; :");
  Child& hold = start("hold npu -- bash bare");
  await_start("a");
  kill_together({hold.pid(), guardian_of(hold)});
  EXPECT_THAT(run("hold npu -- job b"), Exits(0, {"killed what the lost hold"}));
}

TEST_F(Kills, AMarkThatCannotBeSetIsToldOf) {
  EXPECT_THAT(run("ulimit -x 1024; hold npu -v -- true"), Exits(0, {"ulimit -Hx"}));
  EXPECT_THAT(run("ulimit -x 1024; hold doctor").out, HasSubstr("ulimit -Hx"));
}

}  // namespace
}  // namespace hold::test
