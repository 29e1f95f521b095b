#include "support/served.hpp"

namespace hold::test {
namespace {

class Sleeper : public Served {
 protected:
  Child& keep_sleeper(const std::string& options = "") {
    Child& keeper = keep_server(door() + sleeps() + options);
    await_state("serving");
    return keeper;
  }
};

TEST_F(Sleeper, ALendKeepsTheServersProcess) {
  Child& keeper = keep_sleeper();
  for (const char* name : {"a", "b"}) {
    holder(name);
    await_state("asleep");
    EXPECT_EQ(status()["holders"].size(), 1U);
    Client& client = ask("/");
    await_waiting_requests(1);
    finish(name);
    client.await_text("ok");
    EXPECT_THAT(read("fleet/npu-token"), HasSubstr("hold-keeper"));
  }
  EXPECT_THAT(run(script("old") + " job old"), Exits(0));
  EXPECT_THAT(starts(), ElementsAre("server", "a", "b", "old"));
  keeper.signal(SIGTERM);
  EXPECT_THAT(keeper.wait(), Exits(0));
  EXPECT_THAT(leftovers(), IsEmpty());
}

TEST_F(Sleeper, ItTakesItsTurnWhileAsleep) {
  keep_sleeper("--max-away 0");
  holder("a");
  waiter("b");
  Client& client = ask("/");
  await_ticket("hold-keeper");
  finish("a");
  client.await_text("ok");
  await_start("b");
  EXPECT_THAT(starts(), ElementsAre("server", "a", "b"));
}

TEST_F(Sleeper, ASleepThatFailsOrHangsEndsTheServerBeforeTheJobStarts) {
  for (const auto& [command, cause] : std::map<std::string, std::string>{
           {"false", "its sleep command exited 1"},
           {"sleep 600", "its sleep command took longer than 50ms"}}) {
    Child& keeper = keep_sleeper("--sleep-time 50ms --sleep '" + command + "'");
    EXPECT_THAT(run("hold npu -- sh -c '! kill -0 $(cat pid.server) 2>&- && job a'"), Exits(0));
    keeper.await_saying(cause);
    keeper.signal(SIGTERM);
    keeper.wait();
  }
}

TEST_F(Sleeper, AWakeThatFailsOrHangsEndsTheServerAndANewOneServes) {
  for (const std::string command : {"false", "sleep 600"}) {
    Child& keeper = keep_sleeper("--sleep-time 1s --wake '" + command + "'");
    const pid_t first = pid_of("server");
    EXPECT_THAT(run("hold npu -- job a"), Exits(0));
    ask("/").await_text("ok");
    EXPECT_FALSE(lives(first));
    EXPECT_THAT(keeper.err(), HasSubstr("its wake command"));
    keeper.signal(SIGTERM);
    keeper.wait();
  }
}

TEST_F(Sleeper, OneThatIsStillAtWorkIsEndedAndAPassiveRequestIsCut) {
  keep_sleeper("--drain 0 --passive-paths /stream");
  Client& passive = ask("/stream");
  passive.await_text("first");
  EXPECT_THAT(run("hold npu -- kill -0 $(cat pid.server)"), Exits(0));
  EXPECT_THAT(passive.rest(), Not(HasSubstr("last")));
  ask("/slow");
  await_start("work", 2);
  EXPECT_THAT(run("hold npu -- kill -0 $(cat pid.server)"), Exits(1));
}

TEST_F(Sleeper, AHungWakeIsEndedBeforeAServiceIsStopped) {
  keep(
      "--start true --sleep true --wake 'echo $$ >waking; exec sleep 600' --sleep-time 300ms "
      "--stop '! kill -0 $(cat waking) || grep -q Z /proc/$(cat waking)/stat && touch stopped'");
  await_state("serving");
  EXPECT_THAT(run("hold npu -- true"), Exits(0));
  await("a failure", [&] { return status()["keeper"]["failures"] > 0; });
  EXPECT_THAT(status()["keeper"]["last_failure"].get<std::string>(), HasSubstr("its wake command"));
  EXPECT_TRUE(exists("stopped"));
}

TEST_F(Sleeper, AJobWaitsForAWakeThatIsUnderWay) {
  keep_sleeper("--wake '" + server() + " /wake; " + server() + " /slow'");
  EXPECT_THAT(run("hold npu -- job a"), Exits(0));
  await_start("work");
  waiter("b").await_saying("held by the keeper");
  write("go", "");
  await_start("b");
  EXPECT_THAT(starts(), ElementsAre("server", "a", "work", "b"));
}

TEST_F(Sleeper, AServerThatKeepsTheMemoryIsEnded) {
  const std::string amd = add_card("amdgpu", "03", "card0");
  write(amd + "/mem_info_vram_total", "16000000000");
  const std::string nvidia = add_nvidia(1);
  for (const auto& [vendor, used] :
       {std::pair{"amd", amd + "/mem_info_vram_used"}, {"nvidia", nvidia + "/memory"}}) {
    write("hold.toml", std::string("[device.gpu]\nvendor = '") + vendor + "'");
    write(used, "500000000");
    Child& keeper =
        start("hold-keeper gpu --linger 0 --sleep-time 1s " + door() + sleeps() + "-- " + server());
    keeper.await_saying("the server is ready");
    write(used, "1500000000");
    EXPECT_THAT(run("hold gpu -- kill -0 $(cat pid.server)"), Exits(0));
    ask("/").await_text("ok");
    write(used, "9000000000");
    EXPECT_THAT(run("hold gpu -- kill -0 $(cat pid.server)"), Exits(1));
    keeper.await_saying("of the device's memory");
    keeper.signal(SIGTERM);
    keeper.wait();
  }
}

TEST_F(Sleeper, AColdHoldFindsNoServer) {
  keep_sleeper();
  const std::string is_gone = "sh -c '! kill -0 $(cat pid.server) 2>&-'";
  EXPECT_THAT(run("hold npu --cold -n -- " + is_gone), Exits(0));
  ask("/").await_text("ok");
  holder("a");
  Child& cold = start("hold npu --cold -l cold -- " + is_gone);
  await_ticket("cold");
  EXPECT_TRUE(lives(pid_of("server")));
  finish("a");
  EXPECT_THAT(cold.wait(), Exits(0));
  ask("/").await_text("ok");
  EXPECT_THAT(run("hold npu -- hold npu --reenter --cold -- true"),
              Exits(2, {"give that hold the option"}));
}

TEST_F(Sleeper, ItEndsWithItsKeeperAndLeavesTheHoldAlone) {
  for (const int signal : {SIGTERM, SIGKILL}) {
    const std::string name = "job" + std::to_string(signal);
    Child& keeper = keep_sleeper();
    Child& hold = holder(name);
    await_state("asleep");
    keeper.signal(signal);
    await("the server's end", [&] { return !lives(pid_of("server")); });
    EXPECT_THAT(read("fleet/npu-token"), HasSubstr(name));
    EXPECT_THAT(run("hold npu -n -- job never"), Exits(75));
    finish(name);
    EXPECT_THAT(hold.wait(), Exits(0));
    await("the keeper's end", [&] { return status()["keeper"].is_null(); });
  }
}

TEST_F(Sleeper, WithKeeperAndGuardianKilledTheNextHoldEndsIt) {
  Child& keeper =
      keep("--sleep true --wake true --linger 1h -- sh -c 'sleep 600 & echo $! >pid.server; wait'");
  await_file("pid.server");
  EXPECT_THAT(run("hold npu -- true"), Exits(0));
  await_state("asleep");
  kill_together({keeper.pid(), guardian_of(keeper)});
  keeper.wait();
  EXPECT_TRUE(lives(pid_of("server")));
  EXPECT_THAT(run("hold npu -- true"), Exits(0));
  EXPECT_FALSE(lives(pid_of("server")));
  EXPECT_THAT(leftovers(), IsEmpty());
}

TEST_F(Sleeper, OneThatDiesAsleepIsReplacedAndAPauseEndsIt) {
  keep_sleeper();
  holder("a");
  kill(pid_of("server"), SIGKILL);
  await("a failure", [&] { return status()["keeper"]["failures"] == 1; });
  finish("a");
  ask("/").await_text("ok");
  holder("b");
  EXPECT_THAT(run("hold pause npu"), Exits(0));
  await("the server's end", [&] { return !lives(pid_of("server")); });
}

TEST_F(Sleeper, ItIsNoOutsider) {
  add_card("amdxdna", "c6", "accel0");
  keep("--sleep true --wake true -- sh -c 'exec job server stay 3<sysroot/dev/accel/accel0'");
  await_start("server");
  EXPECT_THAT(run("HOLD_WAIT_FOR_OUTSIDERS=true hold npu -n -- true"), Exits(0));
}

}  // namespace
}  // namespace hold::test
