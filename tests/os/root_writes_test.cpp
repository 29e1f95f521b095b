#include "support/box.hpp"

namespace hold::test {
namespace {

// Root writes into `out`, a directory of Alice's. Nothing under `precious` may change.
class RootWrites : public Box {
 protected:
  void SetUp() override {
    NEEDS_ACCOUNTS();
    write("precious/file", "precious\n");
    run("mkdir out; chown 61001 out");
    before_ = look();
  }
  void TearDown() override {
    if (!IsSkipped()) {
      EXPECT_EQ(look(), before_);
    }
  }

  void alice_runs(const std::string& command) { ASSERT_THAT(run(as(kAlice) + command), Exits(0)); }

  static constexpr std::array kReplacing{"hold metrics --out $FILE", "hold report --out $FILE",
                                         "hold npu --result $FILE -- true"};

 private:
  std::string look() { return run("cat precious/*; find precious -printf '%p %m %u %g\\n'").out; }

  std::string before_;
};

TEST_F(RootWrites, AnotherAccountsLinkOrFifoIsReplaced) {
  env["FILE"] = "out/file";
  for (const char* plant : {"ln -s $BOX/precious/file", "ln -s $BOX/precious/new",
                            "ln -s $BOX/precious", "ln -s /dev/stdout", "mkfifo"}) {
    for (const char* command : kReplacing) {
      run("rm -f out/file");
      alice_runs(std::string(plant) + " out/file");
      EXPECT_THAT(run(command), Prints("")) << plant;
      EXPECT_THAT(run("stat -c '%F %a' out/file"), Prints("regular file 644\n")) << plant;
    }
  }
}

TEST_F(RootWrites, AnotherAccountsLinkToADirectoryIsRefused) {
  alice_runs("ln -s $BOX out/up");
  env["FILE"] = "out/up/precious/file";
  for (const char* command : kReplacing)
    EXPECT_THAT(run(command), Exits(2, {"up is a link that uid 61001 made"}));
  EXPECT_THAT(run("HOLD_JOBS_DIR=out/up/precious hold npu --detach -- true"), Exits(2));
  EXPECT_THAT(run("XDG_STATE_HOME=out/up/precious hold-keeper npu --detach -- true"), Exits(2));
  EXPECT_THAT(run("HOLD_CONFIG=out/up/precious/new hold init --group 61000 --profile fleet"),
              Exits(2));
}

TEST_F(RootWrites, NothingIsAppendedThroughAnotherAccountsLink) {
  alice_runs("ln -s $BOX/precious/file out/link");
  run("ln precious/file out/hard");
  for (const char* file : {"out/link", "out/hard"}) {
    env["FILE"] = path(file);
    EXPECT_THAT(run("GPU_HOLD_LOG=$FILE hold gpu -- true"), Exits(0, {"without the log"}));
    EXPECT_THAT(run("hold acquire npu --pid $$ --env-file $FILE"), Exits(2, {"another account"}));
    run("GITHUB_ACTIONS=true GITHUB_STEP_SUMMARY=$FILE hold npu -t 1ms -- sleep 600");
  }
}

TEST_F(RootWrites, ItsOwnLinkIsFollowedOnlyWhereNobodyCanRenameIt) {
  run("mkdir -m 755 own; ln -s ../target own/link; ln -s $BOX/precious/file out/other");
  alice_runs("mv out/other out/file");
  EXPECT_THAT(run("hold metrics --out own/link && hold metrics --out out/file"), Prints(""));
  EXPECT_THAT(read("target"), HasSubstr("hold_waiters"));
  EXPECT_THAT(run("hold metrics --out /dev/fd/3 3>&1 >/dev/null | cat").out,
              HasSubstr("hold_waiters"));
}

TEST_F(RootWrites, InitChangesNoOwnerOrModeThroughALink) {
  run("rmdir fleet/npu-queue; chmod 700 out");
  for (const char* target : {"precious", "out"}) {
    alice_runs("ln -sfn $BOX/" + std::string(target) + " fleet/npu-queue");
    EXPECT_THAT(run("hold init --group 61000"), Exits(2, {"link"}));
  }
  EXPECT_THAT(run("stat -c '%a %g' out"), Prints("700 0\n"));
}

TEST_F(RootWrites, InitWritesNoConfigThroughAnotherAccountsLink) {
  alice_runs("ln -s $BOX/precious/new out/dangling");
  run("touch empty");
  alice_runs("ln -s $BOX/empty out/config");
  for (const std::string name : {"dangling", "config"})
    EXPECT_THAT(run("HOLD_CONFIG=out/" + name + " hold init --group 61000 --profile fleet"),
                Exits(0));
  EXPECT_EQ(read("empty"), "");
}

}  // namespace
}  // namespace hold::test
