#include "support/rig.hpp"

namespace hold::test {
namespace {

class Keepers : public Rig {
 protected:
  void configure(int members, const std::string& more = "") const {
    pool(members,
         "[keeper.chat]\ndevice = 'gpu'\nmember = [0]\nlinger = 0\ncommand = 'job chat stay'\n" +
             more + "\n[keeper.embed]\ndevice = 'gpu'\nlinger = 0\ncommand = 'job embed stay'\n");
  }
  void start_both() {
    start("hold-keeper embed");
    await_start("embed");
    start("hold-keeper chat");
    await_start("chat");
  }
};

TEST_F(Keepers, AJobTakesAnIdleCardFirstAndThenOnlyAsManyServersAsItNeeds) {
  configure(3);
  start_both();
  const Json keepers = status("gpu")["keepers"];
  ASSERT_EQ(keepers.size(), 2U);
  EXPECT_EQ(keepers[0]["name"], "chat");
  EXPECT_EQ(keepers[0]["members"], Json({"0"}));
  EXPECT_EQ(keepers[1]["members"], Json({"1"}));
  EXPECT_EQ(status("gpu")["keeper"]["name"], "chat");
  EXPECT_THAT(run("hold metrics").out,
              HasSubstr("hold_server_up{device=\"gpu\",keeper=\"embed\"} 1"));

  holder("idle", "hold gpu");
  EXPECT_TRUE(lives(pid_of("chat")) && lives(pid_of("embed")));
  holder("one", "hold gpu");
  EXPECT_NE(lives(pid_of("chat")), lives(pid_of("embed")));
  finish("one");
  finish("idle");
  EXPECT_THAT(run("hold gpu --count all -- job all"), Exits(0));
  await("both servers", [&] { return status("gpu")["holders"].size() == 2; });
  const Json before = status("gpu")["holders"];
  const Json chat = before[before[0]["label"] == "hold-keeper-chat" ? 0 : 1]["id"];
  EXPECT_THAT(run("hold gpu --member 1 -- job named"), Exits(0));
  EXPECT_EQ(status("gpu")["holders"][0]["id"], chat);
}

TEST_F(Keepers, TheMemberOfOneThatIsAwayIsTakenLastAndItWakesThere) {
  pool(2,
       "[keeper.chat]\ndevice = 'gpu'\nlinger = '1h'\nsleep = 'true'\nwake = 'echo $HOLD_MEMBERS "
       ">woke'\ncommand = 'sleep 600'");
  start("hold-keeper chat").await_saying("starting the server");
  EXPECT_THAT(run("hold gpu --count all -- true"), Exits(0));
  EXPECT_THAT(run("hold gpu -- printenv HOLD_MEMBERS"), Prints("1\n"));
  Child& job = holder("a", "hold gpu --member 0");
  run("sed -i s/1h/0s/ hold.toml; hold-keeper chat --reload");
  EXPECT_THAT(run("hold gpu -- printenv HOLD_MEMBERS").out, "1\n");
  EXPECT_FALSE(exists("woke"));
  finish("a");
  job.wait();
  await("a wake", [&] { return read("woke") == "0\n"; });
}

TEST_F(Keepers, ASecondWithTheSameNameOrMemberIsRefused) {
  configure(3);
  start_both();
  EXPECT_THAT(run("hold-keeper embed"), Exits(2, {"already has a keeper (embed"}));
  EXPECT_THAT(run("hold-keeper gpu --member 0 -- sleep 600"),
              Exits(2, {"already has a keeper (chat", "its own name and members"}));
  EXPECT_THAT(run("hold-keeper caht"), Exits(2, {"did you mean 'chat'"}));
}

TEST_F(Keepers, AHoldRunsTheStopOfTheKeeperThatWasLost) {
  pool(2,
       "[keeper.gpu]\nstart = 'true'\nstop = 'touch wrong'\n[keeper.chat]\ndevice = 'gpu'\nstart = "
       "'true'\nstop = 'touch right'");
  Child& keeper = start("hold-keeper chat");
  keeper.await_saying("starting the server");
  kill_together({keeper.pid(), guardian_of(keeper)});
  keeper.wait();
  EXPECT_THAT(run("hold gpu --count all -- true"), Exits(0));
  EXPECT_TRUE(exists("right") && !exists("wrong"));
}

TEST_F(Keepers, AMistakeInOnesSectionStopsOnlyThatKeeperAndDoctor) {
  for (const char* mistake : {"lingre = '1s'", "drain = 'soon'", "drain = 30s", "time = '1h'",
                              "idle = \"1h", "[keeper.chat.x]"}) {
    configure(2, mistake);
    EXPECT_THAT(run("hold gpu -- true; hold status >/dev/null"), Prints("")) << mistake;
    EXPECT_THAT(run("hold-keeper chat"), Exits(2, {"hold.toml:"})) << mistake;
    EXPECT_THAT(run("hold doctor --json").out, HasSubstr("\"check\":\"config\"")) << mistake;
  }
  configure(2, "drain = 30s");
  start("hold-keeper embed");
  await_start("embed");
}

TEST_F(Keepers, ABrokenHeadingAfterOnesSectionIsAnErrorForAll) {
  configure(2, "device.npu]\ncleanup = 'true'");
  EXPECT_THAT(run("hold npu -- true"), Exits(2, {"device.npu]"}));
}

TEST_F(Keepers, AReloadOntoAnothersMembersIsRefused) {
  configure(3);
  start_both();
  write("hold.toml", "[keeper.chat]\ndevice = 'gpu'\ncommand = 'job chat stay'");
  EXPECT_THAT(run("hold-keeper chat --reload"), Exits(2, {"the keeper 'embed' has"}));
  EXPECT_TRUE(lives(pid_of("chat")));
}

TEST_F(Keepers, TheSharedQueueIsMadeForTheDeviceAndNotForTheName) {
  configure(2);
  remove("fleet/gpu-queue");
  EXPECT_THAT(run("hold-keeper chat --make-queue; ls fleet"), Prints("gpu-queue\nnpu-queue\n"));
}

}  // namespace
}  // namespace hold::test
