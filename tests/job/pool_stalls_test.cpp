#include <csignal>

#include "support/rig.hpp"

namespace hold::test {
namespace {

class PoolStalls : public Rig {
 protected:
  static constexpr const char* kCleanup =
      "cleanup = 'echo \"[$HOLD_MEMBERS]\" >>cleaned; test \"$HOLD_MEMBERS\" != 0 -o -e mended'";

  void block_member_zero() {
    pool(3, kCleanup);
    ASSERT_THAT(run("hold gpu --member 0 -- true"), Exits(125));
  }
};

TEST_F(PoolStalls, OneThatNeedsABlockedMemberIsPassedAndKeepsItsPlace) {
  block_member_zero();
  Child& named = brief_waiter("a", "hold gpu --member 0");
  Child& all = brief_waiter("b", "hold gpu --count all");
  all.await_saying("blocked");
  EXPECT_THAT(run("hold gpu --count 2 -- job c"), Exits(0));
  write("mended", "");
  EXPECT_THAT(named.wait(), Exits(0));
  EXPECT_THAT(all.wait(), Exits(0));
  EXPECT_THAT(starts(), ElementsAre("c", "a", "b"));
}

TEST_F(PoolStalls, ACleanUpNamesItsMemberOrDoesNotRun) {
  block_member_zero();
  write("other.toml", std::string("[device.gpu]\nmembers = [1]\n") + kCleanup);
  holder("a", "hold gpu --member 1");
  EXPECT_THAT(run("HOLD_CONFIG=other.toml hold gpu -w 1 -- true"), Exits(75));
  EXPECT_THAT(lines_of(read("cleaned")), testing::Each("[0]"));
}

TEST_F(PoolStalls, TheCleanUpOfAPlainDeviceDoesNotInheritMembers) {
  pool(2, "[device.npu]\ncleanup = 'echo \"[$HOLD_MEMBERS]\" >cleaned'");
  EXPECT_THAT(run("hold gpu -- hold npu -- true; cat cleaned"), Prints("[]\n"));
}

TEST_F(PoolStalls, NoCleanUpRunsDuringAPause) {
  block_member_zero();
  run("hold pause gpu; rm cleaned");
  EXPECT_THAT(run("hold gpu --member 0 -w 0.6 -- true"), Exits(75, {"paused"}));
  EXPECT_FALSE(exists("cleaned"));
}

TEST_F(PoolStalls, AMemberThatLeavesTheConfigIsNotHandedOut) {
  pool(2);
  holder("a", "hold gpu");
  holder("b", "hold gpu");
  Child& named = brief_waiter("c", "hold gpu --member 0");
  Child& any = start("hold gpu -- printenv HOLD_MEMBERS");
  any.await_saying("waiting");
  write("hold.toml", "[device.gpu]\nmembers = [1]\n");
  finish("a");
  named.await_saying("the config has changed");
  finish("b");
  EXPECT_EQ(any.wait().out, "1\n");
  pool(2);
  EXPECT_THAT(named.wait(), Exits(0));
}

// The holders keep their tickets, which must not count as places in the line.
TEST_F(PoolStalls, AStoppedHeadIsPassedHoweverManyHold) {
  constexpr int kMembers = 40;
  pool(kMembers);
  for (int member = 0; member < kMembers; ++member)
    holder("h" + std::to_string(member), "WITNESS=" + std::to_string(member) + " hold gpu");
  Child& head = brief_waiter("head", "hold gpu");
  head.await_saying("waiting");
  Child& next = brief_waiter("next", "hold gpu");
  next.await_saying("waiting");
  stop(head.pid());
  finish("h0");
  EXPECT_THAT(next.wait(), Exits(0));
}

TEST_F(PoolStalls, AHeadThatItsOwnGateKeepsBackIsPassed) {
  pool(2);
  set_temperature(60);
  Child& head = brief_waiter("a", "HOLD_START_BELOW=50 hold gpu");
  head.await_saying("60");
  EXPECT_THAT(run("hold gpu -- job b"), Exits(0));
  await("its gate in status", [&] { return has(status("gpu")["waiters"][0]["reason"], "60C"); });
}

TEST_F(PoolStalls, TheEstimateGoesByTheMemberAskedFor) {
  pool(2);
  holder("a", "hold gpu -t 1h");
  waiter("b", "hold gpu --member 0").await_saying("waiting");
  EXPECT_NEAR(status("gpu")["waiters"][0]["eta_s"].get<double>(), 3600, 60);
}

TEST_F(PoolStalls, HoldsThatComeTogetherSayNothingAndAWaiterLittle) {
  pool(8);
  std::vector<Child*> holds;
  for (const char name : std::string("abcdefgh"))
    holds.push_back(&start(std::string("hold gpu -- job ") + name + " stay"));
  await("all starts", [&] { return starts().size() == 8; });
  for (const Child* hold : holds) EXPECT_EQ(hold->err(), "");
  const Output output = run("hold gpu -n -- true");
  EXPECT_THAT(output, Exits(75, {"7 more in `hold status`"}));
  EXPECT_LT(output.err.size(), 250U);
}

TEST_F(PoolStalls, SoIsAScriptsNameWhichNeedsThemAll) {
  block_member_zero();
  brief_waiter("a", "gpu-hold").await_saying("blocked");
  EXPECT_THAT(run("hold gpu -- job b"), Exits(0));
}

// There are more of them than the test has seconds.
TEST_F(PoolStalls, WaitersThatCannotStartAreAllPassedAtOnce) {
  pool(2);
  holder("a", "hold gpu --count 2");
  for (int place = 0; place < 40; ++place) {
    const std::string name = std::to_string(place);
    brief_waiter("gone" + name, "hold gpu --member 1").await_saying("waiting");
  }
  write("hold.toml", "[device.gpu]\nmembers = [0]\n");
  finish("a");
  EXPECT_THAT(run("hold gpu -- job b"), Exits(0));
}

TEST_F(PoolStalls, AGatedHeadRunsNoCleanUpForMembersThatItDoesNotLack) {
  block_member_zero();
  remove("cleaned");
  set_memory(1024);
  EXPECT_THAT(run("hold gpu --need-memory 4G -w 0.3 -- true"), Exits(75, {"of memory"}));
  EXPECT_FALSE(exists("cleaned"));
}

TEST_F(PoolStalls, OneThatNeedsABlockedMemberIsPassedWhileItWaitsForAnotherDevice) {
  block_member_zero();
  holder("a");
  brief_waiter("b");
  brief_waiter("both", "hold gpu,npu --count all").await_saying("waiting for npu");
  EXPECT_THAT(run("hold gpu -- job c"), Exits(0));
}

TEST_F(PoolStalls, StatusGivesAReasonThatOnlyTheWaiterCanKnow) {
  pool(2);
  write(add_card("amdgpu", "03", "card0") + "/hwmon/hwmon2/temp1_input", "60000\n");
  write(add_card("amdgpu", "04", "card1") + "/hwmon/hwmon3/temp1_input", "40000\n");
  holder("a", "hold gpu --member 1");
  brief_waiter("b", "HOLD_START_BELOW=50 hold gpu").await_saying("60C");
  const Json waiter = status("gpu")["waiters"][0];
  EXPECT_THAT(waiter["reason"].get<std::string>(), HasSubstr("die at 60C"));
  EXPECT_EQ(waiter["eta_s"], nullptr);
}

TEST_F(PoolStalls, AHeadWhoseGateIsClosedForEveryMemberIsPassedWhileSomeAreHeld) {
  pool(2);
  set_temperature(60);
  holder("a", "hold gpu");
  brief_waiter("b", "HOLD_START_BELOW=50 hold gpu").await_saying("60C");
  EXPECT_THAT(run("hold gpu -- job c"), Exits(0));
}

}  // namespace
}  // namespace hold::test
