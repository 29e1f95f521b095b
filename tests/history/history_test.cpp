#include "support/box.hpp"

namespace hold::test {
namespace {

using History = Box;

TEST_F(History, EachHoldAppendsOneFullRecord) {
  const Output output = run("hold npu -l a -- sh -c 'echo $HOLD_ID; sleep 0.05'");
  ASSERT_EQ(history().size(), 1U);
  const Json record = json("hold history --json");
  EXPECT_EQ(record["v"], 1);
  EXPECT_EQ(record["id"].get<std::string>() + "\n", output.out);
  EXPECT_EQ(record["devices"], Json::array({"npu"}));
  EXPECT_EQ(record["members"], Json::array());
  EXPECT_EQ(record["command"], Json({"sh", "-c", "echo $HOLD_ID; sleep 0.05"}));
  EXPECT_EQ(record["exit_code"], 0);
  EXPECT_THAT(record["enqueued"].get<std::string>(),
              testing::MatchesRegex("[-0-9]{10}T[:0-9]{8}\\.[0-9]{6}\\+00:00"));
  EXPECT_LT(record["enqueued"], record["started"]);
  EXPECT_LT(record["started"], record["ended"]);
  EXPECT_GE(record["run_s"].get<double>(), 0.05);
  EXPECT_GT(record["wait_s"].get<double>(), 0);
  EXPECT_GT(record["max_rss_bytes"].get<double>(), 0);
  EXPECT_TRUE(record["cpu_s"].is_number());
  EXPECT_EQ(record.at("device_s"), nullptr);
  EXPECT_EQ(record.at("energy_j"), nullptr);
}

TEST_F(History, TheOutcomeSaysHowItEnded) {
  run("hold npu -l a -- true; hold npu -l b -- sh -c 'exit 124'; hold npu -l c -t 10ms -- sleep "
      "600");
  Child& holding = holder("f");
  run("hold npu -l d -n -- true");
  for (Child* child : {&waiter("e"), &holding}) {
    child->signal(SIGTERM);
    child->wait();
  }
  EXPECT_THAT(outcomes(), ElementsAre("a ok", "b failed", "c timeout", "d gave-up", "e cancelled",
                                      "f cancelled"));
  EXPECT_EQ(history()[3]["started"], nullptr);
  EXPECT_EQ(history()[3]["exit_code"], 75);
}

TEST_F(History, ATornLineDoesNotSwallowTheNext) {
  write("fleet/npu-queue/.history.jsonl", "{\"v\":1,\"id\":\"cut");
  run("hold npu -l a -- true");
  EXPECT_EQ(Json::parse(lines_of(read("fleet/npu-queue/.history.jsonl")).at(1))["label"], "a");
}

TEST_F(History, ArgumentsCanBeKeptOutOfEveryFile) {
  write("hold.toml", "record_command = false\n");
  EXPECT_THAT(run("hold npu -- grep -rl s3cret fleet run"), Exits(1));
  EXPECT_EQ(history()[0]["command"], Json::array({"grep"}));
}

TEST_F(History, ALostHoldGoesIntoTheCurrentFile) {
  Child& lost = daemon_holder("a");
  Child& next = brief_waiter("b");
  next.await_saying("held by");
  remove("fleet/npu-queue/.history.jsonl");
  kill_together({lost.pid(), guardian_of(lost)});
  next.wait();
  EXPECT_THAT(outcomes(), ElementsAre("a lost", "b ok"));
}

TEST_F(History, AResultOnStdoutKeepsWhatTheLogHas) {
  run("{ echo before; hold npu --result /dev/stdout -- echo during; echo after; } >log");
  EXPECT_THAT(lines_of(read("log")), ElementsAre("before", "during", HasSubstr("\"ok\""), "after"));
}

}  // namespace
}  // namespace hold::test
