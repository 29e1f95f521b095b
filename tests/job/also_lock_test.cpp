#include "os/lock.hpp"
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
  stop(idler.pid());  // the kernel wakes those who sleep on a flock in no fixed order
  finish("a");
  await_start("other");
  idler.signal(SIGCONT);
  finish("other");
  await_start("idler", 2);
  EXPECT_THAT(starts(), ElementsAre("a", "idler", "other", "idler"));
}

TEST_F(AlsoLock, ALockOfWhatRunsAroundUsCountsAsOurs) {
  EXPECT_THAT(run("hold gpu -- hold npu -n -- true"), Exits(0));
  EXPECT_THAT(run("flock locks/npu hold npu -n -- true"), Exits(0));
}

TEST_F(AlsoLock, AHoldInsideTheOtherToolGoesBeforeThoseThatWaitForItsFile) {
  run("hold npu -- true");
  int round = 0;
  // Only an ancestor has the lock; then only `hold` itself has.
  for (const char* tool : {"flock --close", "flock --no-fork"}) {
    const auto name = [&](const char* role) { return concat(role, round); };
    start(concat(tool, " locks/npu sh -c 'job ", name("tool"), " stay; exec hold gpu -- job ",
                 name("inner"), "'"));
    await_start(name("tool"));
    Child& head = waiting(name("head"), "hold npu");
    Child& both = waiting(name("both"), "hold npu,gpu");
    finish(name("tool"));
    await_start(name("inner"));
    for (const auto& [role, child] : {std::pair("head", &head), std::pair("both", &both)}) {
      await_start(name(role));
      finish(name(role));
      child->wait();
    }
    ++round;
  }
  EXPECT_THAT(starts(), ElementsAre("tool0", "inner0", "head0", "both0", "tool1", "inner1", "head1",
                                    "both1"));
}

TEST_F(AlsoLock, AHoldAlsoGoesBeforeOneThatHasMovedToTheFront) {
  write("hold.toml", "[device.gpu]\nalso_lock = ['" + path("g") +
                         "']\n[device.npu]\nalso_lock = ['" + path("n") + "']");
  Child& first = start("flock g sh -c 'job g stay; hold npu -- job a'");
  start("flock n sh -c 'job n stay; hold npu -- job b'");
  await_start("g");
  await_start("n");
  waiting("for-g", "hold gpu");
  waiting("for-n", "hold npu");
  finish("g");
  first.await_saying("is locked by flock");
  finish("n");
  await_start("b");
  await_start("a");
}

// Each gives up after several looks, which are a second apart.
TEST_F(AlsoLock, ALockAroundAHoldGainsItNothingUnlessAHoldWaitsForItAndItCouldStart) {
  run("hold npu -- true");
  write("hold.toml", read("hold.toml") + "[device.tpu]\n");
  holder("first", "hold gpu --count all");
  waiting("second", "hold gpu");
  Child& busy = start("flock locks/own sh -c 'job busy stay; hold gpu -w 4 -- job never'");
  await_start("busy");
  start("HOLD_ALSO_LOCK=$PWD/locks/own hold tpu -- true").await_saying("is locked by flock");
  finish("busy");
  EXPECT_THAT(busy.wait(), Exits(75, {"in 4s: behind 'second'"}));

  start("flock locks/npu job tool stay");
  await_start("tool");
  start("HOLD_ALSO_LOCK=$PWD/locks/npu hold tpu -l head -- true").await_saying("is locked by");
  Child& unwanted = start("flock locks/own sh -c 'job unwanted stay; hold tpu -w 2 -- job never'");
  await_start("unwanted");
  start("flock locks/own true");
  finish("unwanted");
  EXPECT_THAT(unwanted.wait(), Exits(75, {"behind 'head'"}));
}

TEST_F(AlsoLock, APreemptibleHoldThatWouldWaitForEverInsideTheOtherToolIsRefused) {
  run("hold npu -- true");
  Child& tool = start("flock locks/npu sh -c 'job tool stay; hold npu --preemptible -- job never'");
  await_start("tool");
  waiting("head", "hold npu");
  finish("tool");
  EXPECT_THAT(tool.wait(), Exits(2, {"REFUSED", "--preemptible"}));
  await_start("head");
}

TEST_F(AlsoLock, AHoldThatNeedsTheFileOfTheLeaseAroundItIsRefused) {
  EXPECT_THAT(run("eval \"$(hold acquire gpu --pid $$)\"; hold npu -- job never"),
              Exits(2, {"REFUSED", "locks/gpu", "together"}));
}

TEST_F(AlsoLock, AHoldJoinsTheLeaseAroundItOnAFileThatTheOtherToolWaitsFor) {
  const std::string also_lock = "also_lock = ['" + path("other.lock") + "']";
  pool(2, also_lock + "\n[device.npu]\nmembers = [3, 4]\n" + also_lock);
  start("sh -c 'eval \"$(hold acquire gpu --pid $$)\"; job outer stay; hold npu -- job inner'");
  await_start("outer");
  start("flock other.lock job other");
  await("a sleeper",
        [&] { return os::Flockers::of(os::info_of(path("other.lock"))->inode).has_waiter; });
  finish("outer");
  await_start("other");
  EXPECT_THAT(starts(), ElementsAre("outer", "inner", "other"));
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
