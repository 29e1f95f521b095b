#include "support/served.hpp"

namespace hold::test {
namespace {

// A keeper on a box without systemd.
using KeeperByHand = Served;

TEST_F(KeeperByHand, AClosedLogHarmsNobody) {
  write("talk", "set -e; echo starting; echo starting >&2; exec " + server());
  start("bash -c 'exec 3< <(hold-keeper npu --linger 0" + door() +
        "-- sh talk 2>&1); read -r <&3; exec 3<&-; touch closed; exec sleep 600'");
  await_file("closed");
  for (long round = 1; round <= 3; ++round) {
    await_start("server", round);
    EXPECT_THAT(run("hold npu -- true"), Exits(0));
  }
  EXPECT_EQ(status()["keeper"]["failures"], 0);
}

TEST_F(KeeperByHand, PipedOutputStillArrives) {
  write("talk", "echo out; echo err >&2; exec " + server());
  Child& keeper = start("bash -c 'hold-keeper npu --quiet -- sh talk 2> >(cat >err) | cat >out'");
  await_start("server");
  EXPECT_THAT(run("hold-keeper npu --stop"), Exits(0));
  keeper.wait();
  EXPECT_EQ(read("out"), "out\n");
  await("its errors", [&] { return read("err") == "err\n"; });
}

TEST_F(KeeperByHand, ItDetachesWithALogAndIsStopped) {
  write("talk", "echo hello; exec " + server());
  const std::string detach = "hold-keeper npu --detach" + door() + "-- sh talk";
  EXPECT_THAT(run(detach + " 2>&1 3>&1 | cat").out, HasSubstr("its log is"));
  const std::string log = status()["keeper"]["log"];
  EXPECT_THAT(run("hold status").out, HasSubstr(log));
  ask("/").await_text("ok");
  await("the server's output", [&] { return has(contents(log), "hello\n"); });
  EXPECT_THAT(run("stat -c %a " + log), Prints("600\n"));
  EXPECT_THAT(run(detach), Exits(2, {"already has a keeper"}));
  EXPECT_THAT(run("hold-keeper npu --detach -- sleep 600"), Exits(2, {"already has a keeper"}));

  EXPECT_THAT(run("hold-keeper npu --stop"), Exits(0));
  EXPECT_FALSE(lives(pid_of("server")));
  EXPECT_FALSE(connect().is_connected());
  EXPECT_THAT(run("hold-keeper npu --stop"), Exits(0, {"no keeper 'npu' runs"}));
  EXPECT_THAT(run("hold-keeper nup --stop"), Exits(2, {"no device"}));
  EXPECT_THAT(leftovers(), IsEmpty());
}

TEST_F(KeeperByHand, ItOutlivesTheHoldThatStartedItAndABrokenConfigDoesNotKeepItRunning) {
  EXPECT_THAT(run("hold gpu -- hold-keeper npu --detach -- " + server()), Exits(0));
  await_start("server");
  EXPECT_TRUE(lives(pid_of("server")));
  write("hold.toml", "[keeper.npu");
  EXPECT_THAT(run("hold-keeper npu --stop"), Exits(0));
  EXPECT_FALSE(lives(pid_of("server")));
}

TEST_F(KeeperByHand, ItsLogIsBounded) {
  run("hold-keeper npu --detach -- sh -c 'head -c 50M /dev/zero; echo last; exec " + server() +
      "'");
  const std::string log = status()["keeper"]["log"];
  await("the last line", [&] { return has(contents(log), "last\n"); });
  EXPECT_LT(std::stol(run("cat " + log + "* | wc -c").out), 33L << 20);
}

TEST_F(KeeperByHand, StopReportsAFailedStopCommandAndIsNotForOtherAccounts) {
  NEEDS_ACCOUNTS();
  keep("--start 'job server' --stop false");
  await_start("server");
  EXPECT_THAT(run(as(kAlice) + "hold-keeper npu --stop"), Exits(2, {"REFUSED"}));
  EXPECT_THAT(run("hold-keeper npu --stop"), Exits(125, {"not known to be stopped"}));
}

TEST_F(KeeperByHand, DoctorSaysThatItRunsTheProgramFromBeforeAnUpgrade) {
  run("chmod 2775 fleet fleet/*; mkdir installed; cp " HOLD_BIN "/hold-keeper installed");
  run("installed/hold-keeper npu --detach -- sleep 600");
  EXPECT_THAT(run("hold doctor npu"), Exits(0));
  run("cp " HOLD_BIN "/hold-keeper new; mv new installed/hold-keeper");
  const Output doctor = run("hold doctor npu");
  EXPECT_EQ(doctor.code, 1);
  EXPECT_THAT(doctor.out, AllOf(HasSubstr("still runs an old program"), HasSubstr("npu --stop")));
}

}  // namespace
}  // namespace hold::test
