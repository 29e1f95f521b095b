#include "support/box.hpp"

namespace hold::test {
namespace {

class Resolver : public Box {
 protected:
  // Queue and token, relative to the box.
  Lines where(const std::string& command) {
    const Json paths = json(command + " --json");
    const auto relative = [&](const std::string& full) { return full.substr(path("").size()); };
    return {relative(paths["queue"]), relative(paths["token"])};
  }
};

TEST_F(Resolver, AQueueInTheFleetDirectoryIsShared) {
  const Json paths = json("hold paths npu --json");
  EXPECT_EQ(paths["device"], "npu");
  EXPECT_EQ(paths["queue"], path("fleet/npu-queue"));
  EXPECT_EQ(paths["token"], path("fleet/npu-token"));
  EXPECT_EQ(paths["log"], path("fleet/npu-queue/.log"));
  EXPECT_EQ(paths["shared"], true);
  EXPECT_THAT(run("hold paths npu").out, HasSubstr("fleet/npu-queue is a directory"));
}

TEST_F(Resolver, WithoutOneItIsInTheHomeAndOneLineSaysSo) {
  remove("fleet/npu-queue");
  EXPECT_THAT(where("hold paths npu"), ElementsAre("home/NPU-QUEUE", "home/NPU-TOKEN"));
  EXPECT_EQ(json("hold paths npu --json")["shared"], false);
  EXPECT_FALSE(exists("home/NPU-QUEUE")) << "asking must create nothing";

  const Output output = run("hold npu -- ls home/NPU-TOKEN");
  EXPECT_THAT(output, Exits(0, {"ONEBIT_HOLD_DIR is set, but"}));
  EXPECT_EQ(lines_of(output.err).size(), 1U);
}

TEST_F(Resolver, TheGpusTokenIsSharedAsSoonAsTheFleetDirectoryExists) {
  remove("fleet/gpu-queue");
  EXPECT_THAT(where("hold paths gpu"), ElementsAre("home/GPU-QUEUE", "fleet/gpu-token"));
  remove("fleet");
  EXPECT_THAT(where("hold paths gpu"), ElementsAre("home/GPU-QUEUE", "home/GPU-TOKEN"));
}

TEST_F(Resolver, TheScriptsVariablesMoveOnlyTheGpusFilesAndEachItsOwn) {
  EXPECT_THAT(where("GPU_QUEUE_DIR=q hold paths gpu"), ElementsAre("q", "fleet/gpu-token"));
  EXPECT_THAT(where("GPU_TOKEN_FILE=t hold paths gpu"), ElementsAre("fleet/gpu-queue", "t"));
  EXPECT_THAT(where("GPU_QUEUE_DIR=q GPU_TOKEN_FILE=t hold paths npu"),
              ElementsAre("fleet/npu-queue", "fleet/npu-token"));
  EXPECT_THAT(where("GPU_QUEUE_DIR= hold paths gpu"),
              ElementsAre("fleet/gpu-queue", "fleet/gpu-token"));
}

TEST_F(Resolver, TheDefaultFleetDirectoryComesSecond) {
  NEEDS_NAMESPACES();
  const Output output =
      run("unshare -m sh -c 'mount -t tmpfs none /var/lib; mkdir -p /var/lib/1bit-fleet/npu-queue;"
          " hold paths npu; ONEBIT_HOLD_DIR= hold npu -- ls /var/lib/1bit-fleet/npu-token'");
  EXPECT_THAT(output, Exits(0));
  EXPECT_THAT(output.out, AllOf(HasSubstr(path("fleet/npu-queue")),
                                testing::EndsWith("1bit-fleet/npu-token\n")));
}

TEST_F(Resolver, WithoutHomeItAsksPasswd) {
  remove("fleet/npu-queue");
  const Lines home = lines_of(run("getent passwd $(id -u) | cut -d: -f6").out);
  if (home.empty()) GTEST_SKIP() << "this account is not in passwd";
  EXPECT_EQ(json("env -u HOME hold paths npu --json")["queue"], home[0] + "/NPU-QUEUE");
}

TEST_F(Resolver, TheTokensNameIsTheDevice) {
  holder("a");
  EXPECT_THAT(
      run("GPU_QUEUE_DIR=fleet/npu-queue GPU_TOKEN_FILE=fleet/npu-token gpu-hold -w 0 job b"),
      Exits(75));
  finish("a");
  EXPECT_THAT(
      run("GPU_QUEUE_DIR=fleet/npu-queue GPU_TOKEN_FILE=fleet/npu-token gpu-hold hold inside npu"),
      Exits(0));
}

TEST_F(Resolver, CallersWithDifferentQueuesStillExcludeEachOther) {
  holder("a");
  EXPECT_THAT(run("mkdir other; ONEBIT_HOLD_DIR=other HOME=$BOX/other hold npu -n -- job b"),
              Exits(75, {"held by 'a'"}));
}

TEST_F(Resolver, APrivateTokenIsAWorldOfItsOwn) {
  holder("a", "hold gpu");
  EXPECT_THAT(run("GPU_QUEUE_DIR=q GPU_TOKEN_FILE=t gpu-hold -w 0 true"), Exits(0));
}

}  // namespace
}  // namespace hold::test
