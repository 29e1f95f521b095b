#include "support/box.hpp"

namespace hold::test {
namespace {

// The build is up to date, so these scripts install no package and compile nothing.
class SetUpScripts : public Box {
 protected:
  SetUpScripts() {
    env["HOLD_BUILD_DIR"] = HOLD_BIN "/..";
    env["SOURCE"] = HOLD_SOURCE;
  }
};

TEST_F(SetUpScripts, RunIsHoldFromAnyDirectory) {
  EXPECT_THAT(run("echo hi | \"$SOURCE/tools/run\" npu -- cat"), Prints("hi\n"));
  EXPECT_THAT(run("\"$SOURCE/tools/run\" npu -- sh -c 'exit 5'"), Exits(5));
}

TEST_F(SetUpScripts, InstallPutsFourWorkingProgramsUnderThePrefix) {
  EXPECT_THAT(run("\"$SOURCE/install.sh\" --prefix \"$BOX/my prefix\""), Exits(0));
  EXPECT_THAT(run("ls -A 'my prefix/bin'"), Prints("gpu-hold\nhold\nhold-keeper\nnpu-hold\n"));
  EXPECT_EQ(
      run("PATH=\"$BOX/my prefix/bin\"; npu-hold gpu-hold hold-keeper --version").out.substr(0, 12),
      "hold-keeper ");
}

TEST_F(SetUpScripts, InstallKeepsAScriptThatItReplacesAndSparesARunningHold) {
  write("local/bin/gpu-hold", "#!/bin/sh\necho old\n");
  EXPECT_THAT(run("\"$SOURCE/install.sh\" --prefix=local"), Exits(0));
  Child& hold = holder("a", "local/bin/hold npu");
  EXPECT_THAT(run("\"$SOURCE/install.sh\" --prefix=local"), Exits(0));
  finish("a");
  EXPECT_THAT(hold.wait(), Exits(0));
  EXPECT_EQ(read("local/bin/gpu-hold.script"), "#!/bin/sh\necho old\n");
}

TEST_F(SetUpScripts, InstallExplainsBadInput) {
  EXPECT_THAT(run("\"$SOURCE/install.sh\" --prefix"), Exits(2, {"needs a directory"}));
  EXPECT_THAT(run("\"$SOURCE/install.sh\" --prefx x"), Exits(2, {"unknown option"}));
  EXPECT_THAT(run("\"$SOURCE/install.sh\" --prefix journal"),
              Exits(2, {"cannot write in journal/bin"}));
}

}  // namespace
}  // namespace hold::test
