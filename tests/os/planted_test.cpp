#include "support/box.hpp"

namespace hold::test {
namespace {

// What another account could put in the shared directories.
class Planted : public Box {
 protected:
  static constexpr const char* kEveryName =
      "fleet/npu-token "
      "fleet/npu-queue/"
      "{00000000000000000001.t,.order,.history.jsonl,.log,.cooldown,.released-at.x,.gpu-hold-"
      "survivors}"
      " {fleet/.npu-token.hold,run/npu}/{lock,held.x,keeper,keeper.lock}";

  // Runs every program with each name planted by `plant`, which finds the name in $f.
  void expect_harmless(const std::string& plant, const std::string& names = kEveryName) {
    write("precious/file", "precious\n");
    const std::string look = "cat precious/*; find precious -printf '%p %m %u %g %s %T@\\n'";
    const std::string before = run(look).out;
    set_temperature(88);
    env["HOLD_COOLDOWN"] = "1ms";
    env["HOLD_RELEASE_WAIT"] = "1ms";
    env["HOLD_TOKEN_GRACE"] = "0";
    const std::string again = "mkdir -p fleet/.npu-token.hold run/npu; for f in " + names +
                              "; do rm -rf $f; " + plant + "; done; ";
    EXPECT_THAT(run(again + "hold status --json"), Exits(0));
    EXPECT_THAT(run(again + "hold resume npu"), Exits(0));
    EXPECT_THAT(run(again + "hold npu -l x -w 20 -- job a"), Exits(0));
    run(again);
    Child& keeper = holder("server", "hold-keeper npu --linger 0");
    keeper.signal(SIGTERM);
    EXPECT_THAT(keeper.wait(), Exits(0));
    EXPECT_EQ(run(look).out, before);
  }

  std::string mark_of(const std::string& name) {
    return lines_of(run("awk '/file locks/ {print $4}' /proc/" + std::to_string(pid_of(name)) +
                        "/limits")
                        .out)
        .at(0);
  }
};

TEST_F(Planted, NoLinkIsFollowed) {
  expect_harmless("ln -s $BOX/precious/file $f");
}

TEST_F(Planted, NothingIsCreatedThroughALink) {
  expect_harmless("ln -s $BOX/precious/new $f");
}

TEST_F(Planted, NoLinkToADirectoryIsFollowed) {
  expect_harmless("ln -s $BOX/precious $f", "fleet/.npu-token.hold run/npu");
}

TEST_F(Planted, NoHardLinkIsWrittenThrough) {
  run("mkdir precious; for n in {1..20}; do echo precious >precious/$n; done; touch -d yesterday "
      "precious/*");
  expect_harmless("ln precious/$((++n)) $f");
}

TEST_F(Planted, NoFifoIsWaitedOn) {
  expect_harmless("mkfifo $f");
}

TEST_F(Planted, NoDirectoryIsInTheWay) {
  expect_harmless("mkdir -p $f/full");
}

TEST_F(Planted, NoFileIsReadWithoutBound) {
  expect_harmless("truncate -s 1T $f; touch -d yesterday $f");
}

TEST_F(Planted, AQueueThatAnotherAccountLinkedAwayIsRefused) {
  NEEDS_ACCOUNTS();
  run("mkdir precious; rmdir fleet/npu-queue; " + as(kAlice) +
      "ln -s $BOX/precious fleet/npu-queue");
  EXPECT_THAT(run("hold npu -- job a"), Exits(2, {"a link that uid 61001 made"}));
  EXPECT_EQ(run("ls -A precious").out, "");
}

TEST_F(Planted, AForgedRecordMakesRootKillNobodyElse) {
  NEEDS_ACCOUNTS();
  run("hold npu -- true");
  holder("bystander", as(kBob) + "hold gpu");
  const std::string pid = std::to_string(pid_of("bystander"));
  write("forged", "id=x\nlabel=forged\nmark=" + mark_of("bystander") + "\n");
  run(as(kAlice) + "cp forged fleet/.npu-token.hold/held.x");
  EXPECT_THAT(run("hold npu -n -- true"), Exits(75, {pid, "may not kill"}));

  run("chown 61002 fleet/.npu-token.hold/held.x; chmod 664 fleet/.npu-token.hold/held.x");
  EXPECT_THAT(run("hold npu -n -- true"), Exits(75, {"may not kill"})) << "others could write it";
  EXPECT_TRUE(lives(pid_of("bystander")));
}

TEST_F(Planted, ARecordThatNamesNoRealMarkOrProcessKillsNobody) {
  Child& bystander = start("prlimit --locks=7: job bystander stay");
  await_start("bystander");
  const std::string pid = std::to_string(bystander.pid());
  const std::string space = lines_of(run("stat -Lc %i /proc/self/ns/pid").out).at(0);
  write("run/npu/held.x", "id=x\nmark=7\nmark=18446744073709551615\npid=" + pid + "\nguardian=" +
                              pid + "\npid_namespace=" + space + "\nsurvivor=" + pid + ":1\n");
  EXPECT_THAT(run("hold npu -n -- true"), Exits(0));
  EXPECT_FALSE(bystander.has_ended());
}

TEST_F(Planted, WhatOneRecordNamesIsNotKilledOnAnothersAuthority) {
  NEEDS_ACCOUNTS();
  Child& bystander = start("sleep 600");
  const std::string pid = std::to_string(bystander.pid());
  write("fleet/.npu-token.hold/held.roots", "id=roots\nlabel=roots\n");
  write("run/npu/held.alices",
        "id=alices\nlabel=alices\npid_namespace=" + run("stat -Lc %i /proc/self/ns/pid").out +
            "survivor=" + pid + ":" + run("cut -d' ' -f22 /proc/" + pid + "/stat").out);
  run("chown 61001 run/npu/held.alices");
  EXPECT_THAT(run("hold npu -w 100ms -- true"), Exits(75, {"'alices' left sleep (pid " + pid}));
  EXPECT_FALSE(bystander.has_ended());
}

TEST_F(Planted, ARecordCannotNameACommandToRun) {
  write("run/npu/held.x",
        "id=$(touch ran)\nlabel=$(touch ran)\ncleanup=touch ran\nblocked=`touch "
        "ran`\narg=touch\narg=ran\n");
  EXPECT_THAT(run("HOLD_CLEANUP='eval echo $HOLD_ID >cleaned' hold npu -- true"), Exits(0));
  EXPECT_TRUE(exists("cleaned"));
  EXPECT_FALSE(exists("ran"));
}

}  // namespace
}  // namespace hold::test
