#include "support/lazy.hpp"
#include "support/machine.hpp"

namespace hold::test {
namespace {

using AnyVendor = LazyBox;

TEST_F(AnyVendor, TheMaskNamesTheHeldMembers) {
  EXPECT_THAT(run("hold gpu --member 2,0 -- printenv CARDS"), Prints("2,0\n"));
  EXPECT_THAT(run("CARDS=2 hold gpu -- printenv CARDS"), Exits(0, {"is replaced by CARDS=0"}));
  EXPECT_THAT(run("hold gpu --count 2 -- hold gpu --reenter --member 1 -- printenv CARDS"),
              Prints("1\n"));
  EXPECT_THAT(run("hold acquire gpu --member 1 --pid $$ | grep CARDS"), Prints("export CARDS=1\n"));
  EXPECT_THAT(run("hold gpu -- env CARDS=2 printenv HOLD_MEMBERS"), Prints("2\n"));
}

TEST_F(AnyVendor, AnOutsiderIsSeenAndItsMemberGoesLast) {
  start("sh -c 'exec sleep 600' <witness.0");
  await("the outsider", [&] { return !status("gpu")["cards"][0]["outsiders"].empty(); });
  EXPECT_THAT(run("hold gpu -- printenv CARDS"), Prints("1\n"));
}

TEST_F(AnyVendor, MistakesInTheConfigAreNamed) {
  const auto expect_refusal = [&](const std::string& keys, const std::string& phrase) {
    write("hold.toml", "[device.npu]\n" + keys + "\n");
    EXPECT_THAT(run("hold npu -- job never"), Exits(2, {phrase}));
  };
  expect_refusal("nodes = ['/dev/no-such-card']", "/dev/no-such-card of npu does not exist");
  expect_refusal("nodes = ['/dev']", "is a directory");
  expect_refusal("nodes = ['/dev/card{}']", "list the `members`");
  expect_refusal("nodes = ['/dev/full']\nmembers = [0, 1]", "tell the members apart");
  expect_refusal("mask = 'A=B'", "the name of a variable");
  expect_refusal("mask = '9LIVES'", "the name of a variable");
  EXPECT_THAT(starts(), IsEmpty());
}

TEST_F(AnyVendor, DoctorTellsCardsApartByTheirNodesAndNotByTheirNumbers) {
  const auto said_beside_the_pool = [&](const std::string& keys) {
    write("hold.toml", "[device.gpu]\nmembers = [0, 1]\nnodes = ['" + path("witness.{}") +
                           "']\n[device.npu]\n" + keys);
    return run("hold doctor").out;
  };
  const auto nodes = [&](const std::string& name) { return "nodes = ['" + path(name) + "']\n"; };
  run("ln -s witness.1 alias");
  const std::string same = "name the same card, " + path("witness.1");
  EXPECT_THAT(said_beside_the_pool(nodes("witness.1")), HasSubstr(same));
  EXPECT_THAT(said_beside_the_pool(nodes("alias")), HasSubstr(same));
  EXPECT_THAT(said_beside_the_pool(nodes("witness.2")), Not(HasSubstr("same card")));
  EXPECT_THAT(said_beside_the_pool(nodes("witness.1") + "with = ['gpu']"),
              Not(HasSubstr("same card")));
}

TEST_F(AnyVendor, TheShareOfAHoldWithTheDeviceOpenIsRecordedAndSummedUp) {
  EXPECT_THAT(run("hold npu -l used -- sh -c 'exec sleep 1.5 <witness'"), Exits(0));
  EXPECT_GT(last_record("npu")["open_share"], 0.6);
  EXPECT_THAT(run("hold gpu -l idle -- sleep 1.5"), Exits(0));
  EXPECT_EQ(last_record("gpu")["open_share"], 0);
  EXPECT_THAT(run("hold history gpu --summary").out, AllOf(HasSubstr("OPEN"), HasSubstr(" 0%")));
  write("hold.toml", "");
  EXPECT_THAT(run("hold npu -- sleep 1.5"), Exits(0));
  EXPECT_EQ(last_record("npu")["open_share"], nullptr);
}

TEST_F(AnyVendor, ALongHoldThatLeftTheDeviceClosedWhileOthersWaitedNamesLazy) {
  for (const bool opens : {false, true}) {
    run("rm -f began go");
    Child& hold = start(std::string("hold npu -- sh -c '") + (opens ? "exec <witness; " : "") +
                        "touch began; " + until("go") + "sleep 1.5'");
    await_file("began");
    Child& next = brief_waiter("next");
    write("go", "");
    EXPECT_EQ(has(hold.wait().err, "--lazy"), !opens);
    next.wait();
  }
  EXPECT_THAT(run("hold npu -- sleep 1.5").err, Not(HasSubstr("--lazy")));
}

using NvidiaLoad = Machine;

TEST_F(NvidiaLoad, TheTimeThatTheCardWasBusyComesFromItsLoad) {
  write(nvidia(1, "NVIDIA L4", 23034) + "/load", "50");
  EXPECT_THAT(run("hold gpu -- sh -c 'exec sleep 3 <sysroot/dev/nvidia0'"), Exits(0));
  const Json record = last_record("gpu");
  EXPECT_NEAR(record["device_s"].get<double>() / record["run_s"].get<double>(), 0.5, 0.2);
}

}  // namespace
}  // namespace hold::test
