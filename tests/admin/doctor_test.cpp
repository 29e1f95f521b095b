#include "support/box.hpp"
#include "support/rig.hpp"

namespace hold::test {
namespace {

class Doctor : public Rig {
 protected:
  Doctor() { run("chmod 2775 fleet fleet/*"); }

  // It is found, and the command that is printed for it mends it.
  void expect_mended(const std::string& damage, const std::string& check) {
    run(damage);
    const Output found = run("hold doctor --json");
    EXPECT_EQ(found.code, 1) << damage;
    const Json finding = Json::parse(found.out)["findings"][0];
    EXPECT_EQ(finding["check"], check) << found.out;
    EXPECT_THAT(run("sudo() { env \"$@\"; }; " + finding["mend"].get<std::string>()), Exits(0));
    EXPECT_THAT(run("hold doctor"), Prints("all is well with gpu, npu\n"));
  }
};

TEST_F(Doctor, AHealthyBoxIsWellAndIsNotTouched) {
  EXPECT_THAT(run("hold doctor"), Prints("all is well with gpu, npu\n"));
  EXPECT_THAT(run("find fleet/* home run -mindepth 1"), Prints(""));
  EXPECT_THAT(run("hold gpu,npu -- hold doctor"), Prints("all is well with gpu, npu\n"));
}

TEST_F(Doctor, ItsCommandsMendWhatItFinds) {
  expect_mended("chmod +t fleet/npu-queue", "sticky");
  expect_mended("chmod 755 fleet/gpu-queue", "mode");
  expect_mended("hold npu -- true; chmod 600 fleet/npu-queue/.history.jsonl", "mode");
  expect_mended("HOLD_CLEANUP=false hold npu -- true; echo 'cleanup = \"true\"' >hold.toml",
                "blocked");
  env["PATH"] = path("stale") + ":" + env["PATH"];
  expect_mended("mkdir stale; echo '#!/bin/sh' >stale/npu-hold; chmod +x stale/*", "script");
  if (is_root()) expect_mended("chgrp 61005 fleet/npu-queue", "group");
}

TEST_F(Doctor, FindsOtherQueuesAndAKeeperThatCannotSeeOurs) {
  run("mkdir -p elsewhere/npu-queue elsewhere/gpu-queue");
  start("ONEBIT_HOLD_DIR=elsewhere hold-keeper npu -- sleep 600").await_saying("keeping");
  holder("a", "ONEBIT_HOLD_DIR=elsewhere hold gpu");
  const Output found = run("hold doctor");
  EXPECT_THAT(found.out,
              AllOf(HasSubstr("watches " + path("elsewhere/npu-queue")),
                    HasSubstr("holds gpu from the queue " + path("elsewhere/gpu-queue"))));
  remove("fleet/gpu-queue");
  EXPECT_THAT(run("hold doctor gpu").out, HasSubstr("each account has a gpu queue of its own"));
}

TEST_F(Doctor, AnUnreadableKernelLogIsAProblemWhereItIsNeeded) {
  remove("sysroot/dev/kmsg");
  EXPECT_THAT(run("hold doctor").out,
              AllOf(HasSubstr("note: the kernel log is unreadable"), HasSubstr("all is well")));
  EXPECT_THAT(run("HOLD_PROFILE=fleet hold doctor"), Exits(1));
  write("hold.toml", "tim = 1\n");
  EXPECT_THAT(run("hold doctor").out, HasSubstr("problem: " + path("hold.toml:1")));
}

TEST_F(Doctor, NamesAMissingProcAndAMissingNvml) {
  write("sysroot/dev/nvidiactl", "");
  if (!has(run("ldconfig -p").out, "libnvidia-ml")) {
    EXPECT_THAT(run("LD_LIBRARY_PATH= hold doctor gpu").out,
                HasSubstr("libnvidia-ml.so.1) cannot be loaded"));
  }
  NEEDS_NAMESPACES();
  EXPECT_THAT(run("unshare --pid --fork hold doctor").out, HasSubstr("problem: /proc does not"));
}

TEST_F(Doctor, AnAccountOutsideTheGroupIsToldHowToJoin) {
  NEEDS_ACCOUNTS();
  EXPECT_THAT(run("setpriv --reuid=61003 --regid=61003 --clear-groups hold doctor").out,
              HasSubstr("sudo usermod -aG 61000 61003"));
}

class Init : public Rig {
 protected:
  Init() {
    remove("fleet");
    remove("hold.toml");
  }
  static std::string init() { return "hold init --group $(id -g) "; }
};

TEST_F(Init, FindsTheCardsAndWritesAConfigThatWorks) {
  add_nvidia(0x3b);
  add_nvidia(0x1a);
  add_card("amdgpu", "c5", "card0");
  add_card("amdxdna", "c6", "accel0");
  EXPECT_THAT(run(init() + "--dry-run").out,
              AllOf(HasSubstr("gpu 1: nvidia 0000:3b:00.0 GPU-59-uuid"),
                    HasSubstr("npu 0: amdxdna 0000:c6:00.0"), HasSubstr("would write")));
  EXPECT_FALSE(exists("hold.toml") || exists("fleet"));
  EXPECT_THAT(run("umask 077; " + init()), Exits(0));
  EXPECT_THAT(run("hold gpu --count all -- printenv CUDA_VISIBLE_DEVICES"), Prints("0,1\n"));
  EXPECT_THAT(read("hold.toml"), HasSubstr("order = \"fair\""));
  EXPECT_THAT(run("stat -c %a hold.toml fleet fleet/npu-queue; hold doctor"),
              Prints("644\n2775\n2775\nall is well with gpu, npu\n"));
  EXPECT_THAT(run(init()).out, HasSubstr("nothing to change"));
}

TEST_F(Init, KeepsWhatAConfigHas) {
  add_card("xe", "03", "card0");
  add_card("xe", "04", "card1");
  write("hold.toml", "[device.gpu]  # mine\ntime = '5m'");
  EXPECT_THAT(run(init() + "--profile fleet"), Exits(0));
  const Json settings = json("hold config gpu --json")["devices"][0]["settings"];
  EXPECT_EQ(settings["time"]["value"], 300);
  EXPECT_EQ(settings["members"]["value"], Json({"0", "1"}));
  EXPECT_EQ(settings["profile"]["value"], "fleet");
  write("hold.toml", "tim = 1\n");
  EXPECT_THAT(run(init()), Exits(2, {"hold.toml:1"}));
  EXPECT_EQ(read("hold.toml"), "tim = 1\n");
}

TEST_F(Init, DoesNotShareAQueueThatTheOldKeeperOrAScriptWouldMiss) {
  Child& script = start("sleep 600");
  write("home/GPU-TOKEN", "gpu-hold a pid " + std::to_string(script.pid()) + " x\n");
  EXPECT_THAT(run(init()), Exits(2, {"a script holds"}));
  EXPECT_FALSE(exists("fleet"));
  remove("home/GPU-TOKEN");
  write("home/.local/bin/npu-serve-keeper", "queue=$HOME/NPU-QUEUE\n");
  EXPECT_THAT(run(init()), Exits(2, {"REFUSED", "npu queue is not shared yet"}));
  EXPECT_TRUE(exists("fleet/gpu-queue") && !exists("fleet/npu-queue"));
  EXPECT_THAT(read("hold.toml"), HasSubstr("keeper_homes = [\"" + path("home") + "\"]"));
  EXPECT_THAT(run(init() + "no-such-account"), Exits(2, {"no account"}));
}

TEST_F(Doctor, APlantedLinkIsRemovedAndNotFollowed) {
  expect_mended("touch private; chmod 600 private; ln -s ../../private fleet/npu-queue/.order",
                "link");
  EXPECT_THAT(run("stat -c %a private"), Prints("600\n"));
}

TEST_F(Doctor, AMisspeltAccountOfAClassIsNoted) {
  write("hold.toml", "[class.ci]\naccounts = ['root', 'runer', '%nobodys']\n");
  EXPECT_THAT(run("hold doctor").out,
              AllOf(HasSubstr("runer"), HasSubstr("%nobodys"), Not(HasSubstr("for root"))));
}

TEST_F(Doctor, NobodyIsSentIntoRootsGroup) {
  NEEDS_ACCOUNTS();
  run("chgrp -R 0 fleet");
  const std::string advice = run(as(kAlice) + "hold doctor").out;
  EXPECT_THAT(advice, AllOf(HasSubstr("sudo hold init"), Not(HasSubstr("-aG root"))));
}

}  // namespace
}  // namespace hold::test
