#include "support/lab.hpp"

namespace hold::test {
namespace {

class AlsoLock : public Lab {
 protected:
  AlsoLock() {
    pool(2, "also_lock = ['" + path("locks/gpu") + "']\n[device.npu]\nalso_lock = ['" +
                path("locks/npu") + "', '" + path("locks/gpu") + "']");
  }

  bool is_free(const std::string& name) {
    return run("flock -n locks/" + name + " true").code == 0;
  }
};

TEST_F(AlsoLock, AHoldAndTheOtherToolExcludeEachOther) {
  Child& first = holder("first");
  EXPECT_FALSE(is_free("npu") || is_free("gpu"));
  start("flock locks/gpu job other stay");
  finish("first");
  first.wait();
  await_start("other");
  waiting("next", "hold npu").await_saying("locks/gpu is locked by flock (pid");
  EXPECT_THAT(row_of("next", "npu")["reason"].get<std::string>(), HasSubstr("also_lock"));
  EXPECT_TRUE(is_free("npu"));
  finish("other");
  await_start("next");
}

TEST_F(AlsoLock, APoolsHoldersShareItAndTwoDevicesMayNameOneFile) {
  Child& first = holder("a", "hold gpu");
  Child& second = holder("b", "hold gpu");
  finish("a");
  first.wait();
  EXPECT_FALSE(is_free("gpu"));
  finish("b");
  second.wait();
  EXPECT_THAT(run("hold gpu,npu -n -- job both"), Exits(0));
  EXPECT_TRUE(is_free("gpu"));
}

TEST_F(AlsoLock, NoHoldJoinsAPoolsHoldersWhileTheOtherToolWaits) {
  holder("a", "hold gpu");
  Child& idler = holder("idler", "hold gpu --preemptible");
  start("flock locks/gpu job other stay");
  idler.await_saying("another process waits for it");
  finish("a");
  await_start("other");
  finish("other");
  await_start("idler", 2);
  EXPECT_THAT(starts(), ElementsAre("a", "idler", "other", "idler"));
}

TEST_F(AlsoLock, ALockOfWhatRunsAroundUsCountsAsOurs) {
  EXPECT_THAT(run("hold gpu -- hold npu -n -- true"), Exits(0));
  EXPECT_THAT(run("flock locks/npu hold npu -n -- true"), Exits(0));
}

TEST_F(AlsoLock, ItLastsAsLongAsTheCommandWhateverIsKilled) {
  Child& hold = start("hold npu -- sh -c 'job a stay & wait'");
  await_start("a");
  kill_together({hold.pid(), guardian_of(hold)});
  hold.wait();
  EXPECT_FALSE(is_free("npu"));
  EXPECT_THAT(run("hold npu --spare sleep -- sh -c 'setsid -f sleep 600'"), Exits(0));
  EXPECT_TRUE(is_free("npu"));
}

TEST_F(AlsoLock, AKeeperAndAPreemptibleHoldYieldToWhoeverSleepsOnIt) {
  Child& keeper = start("hold-keeper npu --linger 0 -- job server stay");
  await_start("server");
  EXPECT_THAT(run("flock locks/npu true"), Exits(0));
  await_start("server", 2);
  keeper.signal(SIGTERM);
  keeper.wait();
  holder("filler", "hold npu --preemptible");
  EXPECT_THAT(run("flock locks/npu true"), Exits(0));
  await_start("filler", 2);
}

TEST_F(AlsoLock, AFileThatWasReplacedIsLockedAnewAndALinkIsRefused) {
  holder("first");
  waiting("next", "hold npu");
  write("locks/npu", "");
  finish("first");
  await_start("next");
  EXPECT_FALSE(is_free("npu"));
  EXPECT_THAT(run("ln -sf /etc/passwd locks/gpu; hold gpu -- job never"),
              Exits(2, {"also_lock", "not a plain file"}));
}

}  // namespace
}  // namespace hold::test
