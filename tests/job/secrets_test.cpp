#include "support/detached.hpp"

namespace hold::test {
namespace {

class Secrets : public Detached {
 protected:
  // The files in which another member of the group finds the secret.
  std::string leaks() { return run(as(kBob) + "grep -rsl hunter2 fleet run alice").out; }
  std::string alice() {
    run("install -d -o 61001 -m 755 alice");
    return "HOME=$BOX/alice " + as(kAlice);
  }
};

TEST_F(Secrets, OnlyItsOwnerAndRootSeeThePastCommand) {
  NEEDS_ACCOUNTS();
  const std::string hold = alice() + "hold ";
  run("umask 077; " + hold + "npu --result alice/result -- true --key hunter2");
  run(hold + "npu -- env TOKEN=hunter2 true");
  run(hold + "npu -- 'curl -u me:hunter2'");
  run("echo https://me:hunter2@host/ | " + hold + "npu --detach -l s --each - -- true {}");
  ASSERT_THAT(run(hold + "wait s"), Exits(0));
  EXPECT_EQ(leaks(), "");
  EXPECT_THAT(run(as(kBob) + "hold history --json").out, Not(HasSubstr("hunter2")));
  EXPECT_EQ(history()[0]["command"], Json({"true"}));
  for (const std::string& viewer : {hold, std::string("hold ")}) {
    EXPECT_THAT(run(viewer + "history | grep -c hunter2"), Prints("4\n"));
    EXPECT_THAT(run(viewer + "history --csv | grep -c hunter2"), Prints("4\n"));
    EXPECT_EQ(json(viewer + "history --json --last 1")["command"][1], "https://me:hunter2@host/");
  }
}

TEST_F(Secrets, AHoldThatIsLostOrBlockedLeavesNoneBehind) {
  NEEDS_ACCOUNTS();
  Child& lost = start(alice() + "hold npu -- sh -c 'job a stay' hunter2");
  await_start("a");
  kill_together({lost.pid(), guardian_of(lost)});
  lost.wait();
  EXPECT_THAT(run("HOLD_CLEANUP=false " + alice() + "hold npu -- true hunter2"), Exits(125));
  EXPECT_EQ(leaks(), "");
  EXPECT_THAT(run(alice() + "hold history | grep -c hunter2"), Prints("2\n"));
}

TEST_F(Secrets, AKilledWaitersTicketGoesWithTheHolder) {
  NEEDS_ACCOUNTS();
  Child& first = holder("a");
  Child& killed = start(alice() + "hold npu -- true hunter2");
  killed.await_saying("waiting");
  kill_together({killed.pid(), guardian_of(killed)});
  await("a hold that is not short", [&] {
    return status()["holders"][0]["label"] == "a" && !has(run("hold status npu").out, "ms");
  });
  finish("a");
  first.wait();
  EXPECT_EQ(leaks(), "");
}

TEST_F(Secrets, AFileThatAnotherAccountHasPlantedGetsNone) {
  NEEDS_ACCOUNTS();
  run(as(kBob) + "sh -c 'umask 0; touch fleet/npu-queue/.commands.61001'");
  run(alice() + "hold npu -- true hunter2");
  EXPECT_EQ(leaks(), "");
  EXPECT_THAT(run(alice() + "hold history").out, HasSubstr("hunter2"));
}

TEST_F(Secrets, TheSettingSharesCommandsOrKeepsThemFromAll) {
  run("HOLD_RECORD_COMMAND=yes hold npu -- true a; HOLD_RECORD_COMMAND=false hold npu -- true b");
  EXPECT_EQ(history()[0]["command"], Json({"true", "a"}));
  EXPECT_EQ(json("hold history --json --last 1")["command"], Json({"true"}));
}

TEST_F(Secrets, ThePrivateCopyKeepsToTheSizeOfTheHistory) {
  write("hold.toml", "history_size = '16K'\n");
  run("for n in $(seq 30); do hold npu -- true $n $(printf %01000d 0); done");
  EXPECT_LT(std::stoi(run("cat fleet/npu-queue/.commands.* | wc -c").out), 20'000);
  EXPECT_EQ(json("hold history --json --last 1")["command"][1], "30");
}

TEST_F(Secrets, TheProcessTitleHasNeitherVariablesNorTheCommandOfNotify) {
  holder("a");
  Child& waiting =
      start("hold npu -l b --notify 'echo hunter2 >told' -- A=hunter2 env B=hunter2 printenv A B");
  await_ticket("b");
  EXPECT_THAT(contents("/proc/" + std::to_string(waiting.pid()) + "/cmdline"),
              AllOf(Not(HasSubstr("hunter2")), HasSubstr("printenv")));
  finish("a");
  EXPECT_EQ(waiting.wait().out, "hunter2\nhunter2\n");
  EXPECT_EQ(read("told"), "hunter2\n");
}

}  // namespace
}  // namespace hold::test
