#include "base/escape.hpp"
#include "schedule/forecast.hpp"
#include "support/box.hpp"
#include "support/pty.hpp"

namespace hold::test {
namespace {

using Estimates = Box;

TEST(Forecasts, NobodyStartsBeforeTheHeadAndUnknownStaysUnknown) {
  hold::Forecast pool(3);
  pool.add_waiter({.count = 1}, 10s);
  pool.add_waiter({.count = 1}, kForever);
  pool.add_waiter({.count = 2}, 5s);
  pool.add_waiter({.count = 1}, 1s);
  pool.add_waiter({.count = 3}, 1s);
  pool.add_waiter({.count = 1}, 1s);
  pool.run_until(kForever);
  EXPECT_EQ(pool.start_of(0), 0s);
  EXPECT_EQ(pool.start_of(1), 0s);
  EXPECT_EQ(pool.start_of(2), 10s);
  EXPECT_EQ(pool.start_of(3), 15s);
  EXPECT_EQ(pool.start_of(4), std::nullopt);
  EXPECT_EQ(pool.start_of(5), std::nullopt);
}

TEST_F(Estimates, EstimatesComeFromLikeJobsElseFromLimitsElseAreUnknown) {
  std::string past;
  for (const int seconds : {3000, 3600, 90000})
    past += Json{{"label", "a"}, {"outcome", "ok"}, {"run_s", seconds}}.dump() + "\n";
  past += Json{{"label", "c"}, {"outcome", "failed"}, {"run_s", 1}}.dump() + "\n";
  write("fleet/npu-queue/.history.jsonl", past);
  holder("a", "hold npu -t 5h");
  Child& second = waiter("b", "hold npu -t 2h");
  waiter("c");
  waiter("d");
  const Json waiters = status()["waiters"];
  EXPECT_NEAR(waiters[0]["eta_s"], 3600, 60);
  EXPECT_NEAR(waiters[1]["eta_s"], 3 * 3600, 60);
  EXPECT_EQ(waiters[2]["eta_s"], nullptr);
  second.await_saying("to go");
  EXPECT_THAT(second.err(),
              testing::ContainsRegex("position 1 in the queue: held by 'a' \\([^,]+, pid [0-9]+\\) "
                                     "for [0-9.ms]+, 4h59m left; about 59m"));
}

TEST_F(Estimates, ALogGetsALineForEachChangeAndAHeartbeat) {
  holder("a");
  waiter("b");
  Child& last = waiter("c", "HOLD_HEARTBEAT=100ms hold npu");
  last.await_saying("still waiting for npu at position 2");
  finish("a");
  last.await_saying("hold: waiting for npu at position 1 in the queue: held by 'b'");
  last.await_saying("still waiting for npu at position 1");
  EXPECT_THAT(last.err(), Not(HasSubstr("\r")));
}

TEST_F(Estimates, ATerminalGetsOneLiveLineThatIsGoneBeforeTheCommandSpeaks) {
  Pty terminal;
  terminal.resize(24, 40);
  holder("a", "hold npu -t 1h");
  run("(hold npu -- echo hello" + terminal.redirections() + ") &");
  const std::string shown =
      terminal.await_showing("npu [----------] #1, ~59m") + terminal.await_showing("\r\x1b[Knpu");
  EXPECT_THAT(shown, AllOf(Not(HasSubstr("\n")), HasSubstr("...\r")));
  finish("a");
  EXPECT_THAT(terminal.await_showing("hello"), HasSubstr("\r\x1b[Khold: took npu"));
}

TEST_F(Estimates, StatusIsColouredOnlyOnATerminalWithoutNoColor) {
  Pty terminal;
  run("hold status npu" + terminal.redirections());
  run("NO_COLOR=1 hold status gpu" + terminal.redirections());
  terminal.await_showing("\x1b[32mfree\x1b[0m");
  EXPECT_THAT(terminal.await_showing("gpu: free"), Not(HasSubstr("\x1b")));
}

TEST_F(Estimates, WatchShowsEachChange) {
  start("sh -c 'hold status npu --watch --json >seen'");
  await("the first look", [&] { return has(read("seen"), "\"free\""); });
  holder("a");
  await("the change", [&] { return has(read("seen"), "\"held\""); });
  EXPECT_EQ(run("hold --watch | head -2 | tail -1").out, "gpu: free\n");
}

TEST_F(Estimates, LookingNeedsNoWriteAccess) {
  NEEDS_ACCOUNTS();
  run("hold npu -- true");
  holder("a", as(kAlice) + "hold npu");
  for (const std::string command : {"status", "history", "report", "metrics"})
    EXPECT_THAT(run("setpriv --reuid=61003 --regid=61003 --clear-groups hold " + command +
                    " | grep -q 'root\\|61001'"),
                Prints(""));
}

TEST_F(Estimates, WideLettersKeepTheColumnsAligned) {
  EXPECT_EQ(hold::display_width("a\xe6\x97\xa5"
                                "e\xcc\x81"),
            4U);
  EXPECT_EQ(hold::fit("\xe6\x97\xa5\xe6\x97\xa5\xe6\x97\xa5\xe6\x97\xa5", 6), "\xe6\x97\xa5...");
}

TEST_F(Estimates, AStoppedWaiterCountsForNeitherStatusNorTheWaiter) {
  holder("a", "hold npu -t 20m");
  Child& stopped = waiter("b", "hold npu -t 5h");
  stopped.await_saying("waiting");
  stop(stopped.pid());
  waiter("c", "hold npu -t 1s").await_saying("waiting");
  Child& last = waiter("d");
  last.await_saying("waiting");
  EXPECT_THAT(last.err(), testing::ContainsRegex("about (19m|20m).* to go"));
  EXPECT_NEAR(status()["waiters"][2]["eta_s"].get<double>(), 1200, 60);
}

TEST_F(Estimates, AWaiterLearnsOfAnExtensionAndOfAStopAheadOfIt) {
  holder("a", "hold npu -t 20m");
  Child& ahead = waiter("b", "hold npu -t 5h");
  Child& last = waiter("c");
  last.await_saying("about 5h19m to go");
  run("hold extend a 1h");
  last.await_saying("about 6h19m to go");
  stop(ahead.pid());
  last.await_saying("about 1h19m to go");
}

TEST_F(Estimates, AWaiterGivesNoneThatASecondDeviceWouldMakeWrong) {
  holder("a", "WITNESS=-npu hold npu -t 1h");
  holder("b", "hold gpu -t 10m");
  for (const auto& [name, hold] : {std::pair{"c", "hold gpu,npu -t 5m"}, {"d", "hold gpu"}}) {
    Child& next = waiter(name, hold);
    next.await_saying("waiting");
    EXPECT_THAT(next.err(), Not(HasSubstr("to go")));
  }
}

}  // namespace
}  // namespace hold::test
