#include "support/box.hpp"
#include "support/pty.hpp"

namespace hold::test {
namespace {

using Status = Box;

TEST_F(Status, AFreeBoxShowsEachDeviceAndIsNotTouched) {
  EXPECT_THAT(run("hold"), Prints("gpu: free\nnpu: free\n"));
  EXPECT_EQ(json("hold status --json")["v"], 1);
  EXPECT_THAT(run("find fleet/* home run -mindepth 1"), Prints(""));
}

TEST_F(Status, ListsTheHolderAndTheWaitersInOrder) {
  const pid_t pid = holder("a").pid();
  waiter("b");
  start(script("c") + "job c");
  await_ticket("c");

  const Json npu = status();
  EXPECT_EQ(npu["state"], "held");
  ASSERT_EQ(npu["holders"].size(), 1U);
  const Json& held = npu["holders"][0];
  EXPECT_EQ(held["label"], "a");
  EXPECT_EQ(held["pid"], pid);
  EXPECT_EQ(held["command"], "job a stay");
  EXPECT_EQ(held["user"].get<std::string>() + "\n", run("id -un 2>/dev/null").out);
  ASSERT_EQ(npu["waiters"].size(), 2U);
  EXPECT_EQ(npu["waiters"][0]["label"], "b");
  EXPECT_EQ(npu["waiters"][0]["position"], 1);
  EXPECT_EQ(npu["waiters"][1]["label"], "c");
  EXPECT_EQ(npu["waiters"][1]["id"], nullptr);
  EXPECT_THAT(
      lines_of(run("hold status npu").out),
      ElementsAre("npu: held, 2 waiting", HasSubstr("LABEL"), testing::ContainsRegex("holder +a "),
                  testing::ContainsRegex("1 +b "), testing::ContainsRegex("2 +c ")));
}

TEST_F(Status, ListsMoreWaitersThanItMayOpenFiles) {
  const std::string ticket = "pid=" + std::to_string(start("sleep 600").pid()) + "\nlabel=s\n";
  for (int number = 100; number < 400; ++number)
    write("fleet/npu-queue/01700000000000000" + std::to_string(number) + ".s", ticket);
  const Json waiters = json("ulimit -n 200; hold status npu --json")["devices"][0]["waiters"];
  ASSERT_EQ(waiters.size(), 300U);
  EXPECT_EQ(waiters.back()["label"], "s") << "one that cannot be opened is listed by its name";
}

TEST_F(Status, AScriptThatHoldsIsNotAlsoAWaiter) {
  start(script("s") + "job s stay");
  await_start("s");
  EXPECT_EQ(status()["holders"][0]["label"], "s");
  EXPECT_THAT(status()["waiters"], IsEmpty());
}

TEST_F(Status, AServingKeeperIsShown) {
  const pid_t pid = start("hold-keeper npu --linger 0 -- job server stay").pid();
  await_start("server");
  EXPECT_EQ(status()["state"], "kept");
  EXPECT_EQ(status()["keeper"]["pid"], pid);
}

TEST_F(Status, ADeadTicketIsNeitherShownNorRemoved) {
  write("fleet/npu-queue/00000000000000000001.x",
        "pid=1\nlabel=x\ncmd=\nenqueued=\nhold_format=1\n");
  EXPECT_THAT(status()["waiters"], IsEmpty());
  EXPECT_EQ(tickets().size(), 1U);
}

TEST_F(Status, SaysWhyADeviceWithoutOurHolderCannotBeHad) {
  set_temperature(95);
  EXPECT_THAT(status()["reason"].get<std::string>(), HasSubstr("die at 95C"));
  write("home/NPU-TOKEN",
        "npu-serve-keeper pid " + std::to_string(start("sleep 600").pid()) + "\n");
  EXPECT_EQ(status()["state"], "kept");
  EXPECT_EQ(status()["reason"], "through " + path("home/NPU-TOKEN"));
}

TEST_F(Status, OneUnreadableQueueDoesNotHideTheOthers) {
  NEEDS_ACCOUNTS();
  run("chmod 700 fleet/gpu-queue");
  const Output output = run(as(kAlice) + "hold status");
  EXPECT_THAT(output, Exits(2, {"gpu-queue"}));
  EXPECT_EQ(output.out, "npu: free\n");
  EXPECT_THAT(run(as(kAlice) + "hold metrics").out,
              AllOf(HasSubstr("hold_readable{device=\"gpu\"} 0"),
                    HasSubstr("hold_waiters{device=\"npu\"} 0")));
}

TEST_F(Status, NobodyIsToStartBeforeTheOneAheadThatNeedsTwoDevices) {
  env["WITNESS"] = "each";
  holder("a", "hold gpu -t 2h");
  holder("b", "hold npu -t 1m");
  waiter("both", "hold gpu,npu -t 1h");
  waiter("c");
  const Json waiters = json("hold status --json")["devices"][1]["waiters"];
  EXPECT_NEAR(waiters[0]["eta_s"], 7200, 60);
  EXPECT_NEAR(waiters[1]["eta_s"], 10800, 60);
}

TEST_F(Status, TheReportShowsAHoldThatStillRuns) {
  holder("training");
  EXPECT_THAT(run("hold report").out, HasSubstr("training (still running)"));
}

TEST_F(Status, ANarrowTerminalKeepsTheAnswers) {
  holder("nightly-benchmark", "hold npu -t 20m");
  Pty waiting;
  Pty looking;
  waiting.resize(24, 80);
  looking.resize(24, 80);
  start("hold npu -l pull-request-1234 -- true" + waiting.redirections());
  EXPECT_THAT(waiting.await_showing(" left"), HasSubstr("nightly-benchmark"));
  start("hold status npu" + looking.redirections());
  looking.await_showing("s  next when the");
}

}  // namespace
}  // namespace hold::test
