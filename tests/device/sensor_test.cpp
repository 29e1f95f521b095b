#include "support/rig.hpp"

namespace hold::test {
namespace {

// A copy of `hold` without the program that it reads NVIDIA's cards with.
class Sensor : public Rig {
 protected:
  void SetUp() override { ASSERT_THAT(run("mkdir alone; cp " HOLD_BIN "/hold alone"), Exits(0)); }

  void add_sensor(const std::string& script) {
    write("alone/hold-sensor", "#!/bin/sh\n" + script + "\n");
    ASSERT_THAT(run("chmod +x alone/hold-sensor"), Exits(0));
  }
};

TEST_F(Sensor, IsNotStartedOrMissedWithoutNvidiasCards) {
  EXPECT_THAT(run("alone/hold gpu,npu -- sleep 0.05"), Prints(""));
  add_card("amdgpu", "03", "card0");
  add_sensor("echo >started");
  EXPECT_THAT(run("alone/hold gpu,npu -- sleep 0.05"), Prints(""));
  EXPECT_FALSE(exists("started"));
}

TEST_F(Sensor, IsNamedIfItIsMissingAndTheHoldGoesOn) {
  add_nvidia(1);
  add_nvidia(2);
  pool(2);
  const Output output = run("alone/hold gpu -- printenv HOLD_MEMBERS");
  EXPECT_THAT(output, Exits(0, {path("alone/hold-sensor") + " is missing", "put it beside hold"}));
  EXPECT_EQ(output.out, "0\n");
  EXPECT_EQ(lines_of(output.err).size(), 1U);
  EXPECT_EQ(last_record("gpu")["energy_j"], nullptr);
  EXPECT_THAT(run("alone/hold doctor gpu").out, HasSubstr("hold-sensor is missing"));
  EXPECT_THAT(run("hold doctor gpu").out, Not(HasSubstr("hold-sensor")));
}

TEST_F(Sensor, IsNamedIfItDoesNotRun) {
  add_sensor("exit 1");
  add_nvidia(1);
  pool(1);
  EXPECT_THAT(run("HOLD_WAIT_FOR_OUTSIDERS=true alone/hold gpu -n -- true"),
              Exits(0, {"does not run on this box"}));
  EXPECT_THAT(run("alone/hold doctor gpu").out, HasSubstr("hold-sensor does not run on this box"));
  EXPECT_THAT(run("alone/hold metrics").out, HasSubstr(R"(card_answers{device="gpu",card="0"} 1)"));
}

TEST_F(Sensor, IsFoundBehindALinkAndAfterAnUpgrade) {
  add_nvidia(1);
  pool(1);
  ASSERT_THAT(run("cp " HOLD_BIN "/hold-sensor alone; ln -s alone/hold link"), Exits(0));
  holder("a", "hold gpu");
  Child& next = start("./link gpu -l b -- sleep 0.05");
  await_ticket("b");
  ASSERT_THAT(run("cp alone/hold new; mv new alone/hold"), Exits(0));
  finish("a");
  EXPECT_THAT(next.wait().err, Not(HasSubstr("hold-sensor")));
}

TEST_F(Sensor, SaysWhatItIsFor) {
  EXPECT_THAT(run("hold-sensor"), Exits(2, {"hold starts this program"}));
  EXPECT_THAT(run("hold-sensor no-such-task ''"), Exits(2));
}

}  // namespace
}  // namespace hold::test
