#include "support/machine.hpp"

namespace hold::test {
namespace {

class CardMemoryInUse : public Machine {
 protected:
  void cards_of_48_gib(int count) {
    for (int number = 0; number < count; ++number) nvidia(1 + number, "NVIDIA RTX A6000", 49152);
    if (count > 1) pool(count);
  }
  Child& sharer(const std::string& name, const std::string& size) {
    return holder(name, "WITNESS=-" + name + " hold gpu --vram " + size);
  }
};

TEST_F(CardMemoryInUse, AnOutsidersMemoryIsNotFreeForASharer) {
  cards_of_48_gib(1);
  set_use(0, 30, {{start("sleep 600").pid(), 30}});
  EXPECT_EQ(given("--vram 18G"), "0");
  Child& large = brief_waiter("large", "hold gpu --vram 40G");
  large.await_saying("18GiB of the card's memory is free, and it needs 40GiB");
  EXPECT_THAT(run("hold gpu --vram 1G -- true"), Exits(0)) << "one that fits passes it";
  set_use(0, 0);
  EXPECT_THAT(large.wait(), Exits(0));
}

TEST_F(CardMemoryInUse, ASharerGetsTheCardThatHasRoom) {
  cards_of_48_gib(2);
  const pid_t other = start("sleep 600").pid();
  set_use(0, 30, {{other, 30}});
  set_use(1, 4, {{other, 4}});
  EXPECT_EQ(given("--vram 40G"), "1");
}

TEST_F(CardMemoryInUse, ASharersMemoryCountsOnceWhetherItUsesItOrNot) {
  cards_of_48_gib(1);
  sharer("a", "20G");
  for (const long used : {0, 15}) {
    set_use(0, 8 + used, {{pid_of("a"), used}});
    EXPECT_EQ(given("--vram 20G"), "0") << used;
    EXPECT_EQ(given("--vram 21G"), "exit 75") << used;
  }
}

TEST_F(CardMemoryInUse, AVulkanSharerOnARadeonIsNotCountedTwice) {
  const std::string used = radeon("03", "W7900", 48) + "/mem_info_vram_used";
  start("hold gpu --vram 20G -- sh -c 'exec job a stay 3<sysroot/dev/dri/renderD128'");
  await_start("a");
  write(used, std::to_string(24 * kGiB));
  EXPECT_EQ(given("--vram 24G"), "0");
  EXPECT_EQ(given("--vram 25G"), "exit 75");
}

TEST_F(CardMemoryInUse, WhatTheDriversReserveRulesOutIsRefused) {
  cards_of_48_gib(1);
  write("nvml/0/reserved", std::to_string(kGiB));
  set_use(0, 1);
  EXPECT_EQ(given("--vram 47G", "XLA_PYTHON_CLIENT_PREALLOCATE"), "false");
  EXPECT_THAT(run("hold gpu -n --vram 48G -- true"), Exits(2, {"the driver keeps 1GiB"}));
}

TEST_F(CardMemoryInUse, ASleepingServersMemoryIsNotFreeUntilColdEndsIt) {
  cards_of_48_gib(1);
  write("server", "trap 'echo 0 >next; mv next nvml/0/memory; exit' TERM; job server stay & wait");
  start("WITNESS=-server hold-keeper gpu --linger 0 --sleep true --wake true -- sh server");
  await_start("server");
  set_use(0, 8);
  Child& large = brief_waiter("large", "hold gpu --vram 44G");
  large.await_saying("a sleeping server has some");
  EXPECT_THAT(run("hold gpu --quiet -- true"), Prints("")) << "nobody waits for that memory";
  run("hold cancel large");
  EXPECT_THAT(run("hold gpu --vram 44G --cold -- true"), Exits(0));
}

TEST_F(CardMemoryInUse, ACardThatIsFullWithoutAProcessIsOccupied) {
  cards_of_48_gib(2);
  set_use(0, 44);
  set_use(1, 1);
  EXPECT_EQ(card(0)["state"], "occupied");
  EXPECT_EQ(card(1)["state"], "free");
  EXPECT_THAT(run("hold doctor gpu").out, HasSubstr("card 0 of gpu (0000:01:00.0) has 44GiB"));
  EXPECT_EQ(given(""), "1");
  holder("a", "hold gpu");
  set_use(1, 40);
  EXPECT_THAT(run("hold doctor gpu").out, Not(HasSubstr("card 1 of gpu"))) << "it may be a's";
  EXPECT_THAT(run("hold gpu -n -- true && hold gpu -n -- true"), Prints(""))
      << "it was there before the last hold";
}

TEST_F(CardMemoryInUse, TheNextJobWaitsForTheLastHoldsMemory) {
  cards_of_48_gib(1);
  holder("a", "hold gpu");
  await_baseline();
  Child& next = start("hold gpu -- cat nvml/0/memory");
  set_use(0, 44);
  finish("a");
  next.await_saying("still freeing 44GiB of the last hold's memory");
  set_use(0, 1);
  EXPECT_EQ(next.wait().out, std::to_string(kGiB));
}

TEST_F(CardMemoryInUse, AKeepersServerWaitsForItToo) {
  const std::string used = radeon("03", "W7900", 48) + "/mem_info_vram_used";
  holder("a", "hold gpu");
  start("hold-keeper gpu --linger 0 -- sh -c 'cp " + used + " seen; exec job server stay'")
      .await_saying("keeping gpu");
  write(used, std::to_string(44 * kGiB));
  finish("a");
  await_readings(used);
  await_readings(used);
  write(used, "0");
  await_start("server");
  EXPECT_EQ(read("seen"), "0");
}

TEST_F(CardMemoryInUse, MemoryThatDoesNotComeBackGetsOneWarning) {
  const std::string used = radeon("03", "W7900", 48) + "/mem_info_vram_used";
  run("hold gpu -- sh -c 'echo " + std::to_string(3 * kGiB) + " >" + used + "'");
  EXPECT_THAT(run("hold gpu -n -- true"),
              Exits(0, {"3GiB of the card's memory has not come back"}));
  EXPECT_THAT(last_record("gpu")["notes"].dump(), HasSubstr("has not come back"));
  EXPECT_THAT(run("hold gpu -n -- true"), Prints(""));
}

TEST_F(CardMemoryInUse, AnApuHasTheLargerOfItsTwoMemories) {
  const std::string graphics = ryzen_graphics("c5");
  write(graphics + "/mem_info_vram_total", std::to_string(64 * kGiB));
  EXPECT_EQ(card(0)["memory_total_bytes"], 64 * kGiB);
  sharer("a", "60G");
  EXPECT_EQ(given("--vram 5G"), "exit 75");
}

TEST_F(CardMemoryInUse, UnifiedMemoryIsTheHosts) {
  spark();
  set_memory(6L * 1024);
  EXPECT_EQ(card(0)["memory_total_bytes"], 16 * kGiB);
  EXPECT_EQ(card(0)["state"], "free");
  EXPECT_EQ(given("--vram 6G"), "0");
  EXPECT_EQ(given("--vram 7G"), "exit 75");
}

class HostMemory : public Machine {
 protected:
  // `job NAME stay`, beside a process that has this much memory.
  Child& user_of(int mib, const std::string& name, const std::string& hold) {
    Child& child = start(hold + " -- python3 -c 'import os; kept = b\"x\" * (" +
                         std::to_string(mib) + " << 20); os.system(\"job " + name + " stay\")'");
    await_start(name);
    return child;
  }
};

TEST_F(HostMemory, WhatARunningHoldHasAskedForIsNotAvailableOnAnyDevice) {
  pool(3);
  set_memory(15L * 1024);
  holder("a", "hold gpu --need-memory 10G");
  EXPECT_THAT(run("hold npu -n --need-memory 10G -- true"), Exits(75, {"do not use yet"}));
  EXPECT_THAT(run("hold npu -n --need-memory 5G -- true"), Exits(0));
  Child& next = brief_waiter("b", "hold gpu --need-memory 10G");
  next.await_saying("do not use yet");
  finish("a");
  EXPECT_THAT(next.wait(), Exits(0));
  EXPECT_THAT(run("hold gpu --need-memory 10G -- hold npu -n --need-memory 10G -- true"), Exits(0));
}

TEST_F(HostMemory, HoldsThatArriveTogetherOnSeveralDevicesDoNotAllGetIt) {
  set_memory(15L * 1024);
  EXPECT_THAT(run("mkdir fleet/d{1..8}-queue; for n in {1..8}; do WITNESS= hold d$n --quiet "
                  "--need-memory 10G -- job $n & done; wait"),
              Prints(""));
  EXPECT_EQ(starts().size(), 8U);
  EXPECT_THAT(read("journal"), Not(HasSubstr("overlap")));
}

TEST_F(HostMemory, WhatAHoldAlreadyUsesIsNotTakenOffAgain) {
  set_memory(200);
  user_of(128, "a", "hold gpu --need-memory 128M");
  EXPECT_THAT(run("hold npu -n --need-memory 200M -- true"), Exits(0));
}

TEST_F(HostMemory, TheLargestUserIsEndedFirst) {
  set_memory(8192);
  write("hold.toml",
        "abort_below_memory = '2G'\n[device.gpu]\n"
        "cleanup = 'sed -i /Available/s/1048576/8388608/ $BOX/sysroot/proc/meminfo'\n");
  Child& small = holder("small");
  Child& hog = user_of(128, "hog", "hold gpu");
  set_memory(1024);
  EXPECT_THAT(hog.wait(), Exits(79));
  await_readings("sysroot/proc/meminfo");
  ASSERT_FALSE(small.has_ended());
  set_memory(1024);
  EXPECT_THAT(small.wait(), Exits(79));
}

TEST_F(HostMemory, AContainersLimitCounts) {
  set_memory(15L * 1024);
  write("sysroot/sys/fs/cgroup/memory.max", std::to_string(8 * kGiB));
  write("sysroot/sys/fs/cgroup/memory.current", std::to_string(5 * kGiB));
  write("sysroot/sys/fs/cgroup/memory.stat", "inactive_file " + std::to_string(kGiB) + "\n");
  EXPECT_THAT(run("hold npu -n --need-memory 9G -- true"), Exits(2, {"(8GiB)"}));
  EXPECT_THAT(run("hold npu -n --need-memory 5G -- true"), Exits(75, {"4GiB of memory"}));
  EXPECT_THAT(run("hold npu -n --need-memory 4G -- true"), Exits(0));
  EXPECT_THAT(run("HOLD_ABORT_BELOW_MEMORY=5G hold npu -t 20s -- sleep 600"), Exits(79));
}

}  // namespace
}  // namespace hold::test
