#include "support/box.hpp"

namespace hold::test {
namespace {

class Refusal : public Box {
 protected:
  void install_old_keeper(const std::string& text, const std::string& home = "home") {
    write(home + "/.local/bin/npu-serve-keeper", "#!/bin/bash\n" + text);
  }
  Child& token_in(const std::string& home, const std::string& who) {
    Child& owner = start("sleep 600");
    write(home + "/NPU-TOKEN", who + " pid " + std::to_string(owner.pid()) + "\n");
    return owner;
  }
};

TEST_F(Refusal, OurKeeperOnAnotherQueueIsRefusedWithReasonMendAndOverride) {
  start("ONEBIT_HOLD_DIR=none hold-keeper npu --linger 0 -- job server stay");
  await_start("server");
  EXPECT_THAT(run("hold npu -- job a"),
              Exits(2, {"hold: REFUSED:", "watches " + path("home/NPU-QUEUE"),
                        path("fleet/npu-queue"), "the same ONEBIT_HOLD_DIR", "NPU_HOLD_SHARED=1"}));
  EXPECT_THAT(tickets(), IsEmpty());
  EXPECT_THAT(run("NPU_HOLD_SHARED=1 hold npu -n -- job a"), Exits(75))
      << "lifted, but never two owners";
  EXPECT_THAT(run("hold gpu -- true"), Exits(0));
}

TEST_F(Refusal, AnotherSpellingOfTheKeepersQueueIsTheSameQueue) {
  start("hold-keeper npu --linger 0 -- job server stay");
  await_start("server");
  EXPECT_THAT(run("ln -s fleet alias; ONEBIT_HOLD_DIR=alias/./ hold npu -- job a"), Exits(0));
}

TEST_F(Refusal, ADeadKeeperRefusesNobody) {
  Child& keeper = start("ONEBIT_HOLD_DIR=none hold-keeper npu --linger 1h -- job server stay");
  keeper.await_saying("keeping npu");
  EXPECT_THAT(run("hold npu -- true"), Exits(2));
  keeper.signal(SIGKILL);
  keeper.wait();
  await("the end of its guardian", [&] { return status()["keeper"].is_null(); });
  EXPECT_THAT(run("hold npu -- true"), Prints(""));
}

TEST_F(Refusal, TheOldKeeperIsKnownByItsScript) {
  install_old_keeper("queue=\"$HOME/NPU-QUEUE\" # watched\n");
  const Lines phrases{"REFUSED:", path("fleet/npu-queue"), "still reads $HOME/NPU-QUEUE",
                      "NPU_HOLD_SHARED=1"};
  EXPECT_THAT(run("hold npu -- job a"), Exits(2, phrases));
  EXPECT_THAT(run("npu-hold job a"), AllOf(Exits(2, phrases), Exits(2, {"npu-hold: REFUSED:"})));
  EXPECT_THAT(starts(), IsEmpty());
  EXPECT_THAT(run("NPU_HOLD_SHARED=1 hold npu -- true"), Prints(""));
  EXPECT_THAT(run("hold gpu -- true"), Prints(""));
}

TEST_F(Refusal, AScriptThatNamesTheOldQueueOnlyInCommentsIsFine) {
  install_old_keeper("# once NPU-QUEUE\nqueue=$fleet/npu-queue # not NPU-QUEUE\n");
  EXPECT_THAT(run("hold npu -- true"), Prints(""));
  install_old_keeper("echo \"a # b\" ${#x} $HOME/NPU-QUEUE\n");
  EXPECT_THAT(run("hold npu -- true"), Exits(2));
}

TEST_F(Refusal, TheOldKeeperSeesTheQueueInItsOwnHome) {
  install_old_keeper("queue=$HOME/NPU-QUEUE\n");
  remove("fleet/npu-queue");
  Child& keeper = token_in("home", "npu-serve-keeper");
  Child& ours = brief_waiter("a");
  ours.await_saying("held by the keeper");
  keeper.signal(SIGKILL);
  EXPECT_THAT(ours.wait(), Exits(0));
}

TEST_F(Refusal, TheOldKeeperIsKnownByItsTokenWhileItLives) {
  Child& keeper = token_in("home", "npu-serve-keeper");
  EXPECT_THAT(run("hold npu -- true"), Exits(2, {"REFUSED:", "holds " + path("home/NPU-TOKEN")}));
  keeper.signal(SIGKILL);
  keeper.wait();
  EXPECT_THAT(run("hold npu -- true"), Prints(""));
}

TEST_F(Refusal, KeeperHomesAreSearchedToo) {
  install_old_keeper("queue=$HOME/NPU-QUEUE\n", "ops");
  EXPECT_THAT(run("hold npu -- true"), Prints(""));
  write("hold.toml", "keeper_homes = [\"" + path("ops") + "\"]\n");
  EXPECT_THAT(run("hold npu -- true"), Exits(2, {path("ops/.local/bin/npu-serve-keeper")}));
}

TEST_F(Refusal, AnyOtherLiveTokenInAHomeIsWaitedFor) {
  Child& owner = token_in("home", "gpu-hold old");
  Child& ours = brief_waiter("a");
  ours.await_saying("through " + path("home/NPU-TOKEN"));
  EXPECT_THAT(starts(), IsEmpty());
  owner.signal(SIGKILL);
  EXPECT_THAT(ours.wait(), Exits(0));
}

TEST_F(Refusal, ARefusedHoldCreatesNoQueue) {
  holder("server", "hold-keeper npu --linger 0");
  EXPECT_THAT(run("ONEBIT_HOLD_DIR=none hold npu -- true"), Exits(2, {"REFUSED"}));
  EXPECT_THAT(run("ls -A home"), Prints(""));
}

TEST_F(Refusal, AKeeperHomeThatCannotBeSeenEarnsAWarning) {
  NEEDS_ACCOUNTS();
  EXPECT_THAT(
      run("mkdir -m 700 ops; HOLD_KEEPER_HOMES=$BOX/ops " + as(kAlice) + "hold npu -- true"),
      Exits(0, {"cannot look into " + path("ops")}));
}

}  // namespace
}  // namespace hold::test
