#include "support/box.hpp"
#include "support/rig.hpp"

namespace hold::test {
namespace {

class Guards : public Rig {
 protected:
  static constexpr const char* kNpuFault =
      "amdxdna 0000:c5:00.1: [drm] *ERROR* aie2_tdr_work: TDR timeout detected";
  static constexpr const char* kGpuFault =
      "amdgpu 0000:03:00.0: amdgpu: ring gfx_0.0.0 timeout, signaled seq=1, emitted seq=3";
};

TEST_F(Guards, HeatEndsAHoldOnlyWhereAskedFor) {
  set_temperature(50, "amdxdna");
  Child& hold = holder("a", "HOLD_ABORT_AT=93 hold npu");
  set_temperature(93, "amdxdna");
  EXPECT_THAT(hold.wait(), Exits(79, {"ABORT die at 93C"}));
  EXPECT_THAT(outcomes(), ElementsAre("a heat"));
  EXPECT_THAT(run("HOLD_START_BELOW=none hold npu -- sleep 0.05"), Prints(""));
}

TEST_F(Guards, TheScriptsEndAt93DegreesAndBelowTheirMemoryFloor) {
  set_temperature(50);
  Child& hot = holder("a", "npu-hold");
  set_temperature(94);
  EXPECT_THAT(hot.wait(), Exits(143, {"::error::ABORT die at 94C"}));
  set_temperature(50);
  write("meminfo", "MemAvailable: 1048576 kB\n");
  EXPECT_THAT(run("GPU_HOLD_MEM_ABORT_GB=2 GPU_HOLD_MEMINFO=meminfo gpu-hold sleep 600"),
              Exits(143, {"ABORT 1 GiB MemAvailable"}));
}

TEST_F(Guards, ParkedPagesCountAsAvailable) {
  set_memory(3000, 2000);
  EXPECT_THAT(run("hold npu -n --need-memory 4GiB -- true"), Exits(0));
  Child& hold = holder("a", "HOLD_ABORT_BELOW_MEMORY=4GiB hold npu");
  await_readings("sysroot/proc/zoneinfo");
  EXPECT_FALSE(hold.has_ended());
  set_memory(3000);
  EXPECT_THAT(hold.wait(), Exits(79, {"ABORT 2 GiB MemAvailable"}));
  EXPECT_EQ(outcomes().back(), "a memory");
}

TEST_F(Guards, NeedMemoryWaitsNamesItsReadingAndIsPassed) {
  set_memory(1024);
  EXPECT_THAT(run("hold npu --need-memory 17G -- true"),
              Exits(2, {"more than this box has (16GiB)"}));
  EXPECT_THAT(run("hold npu --need-memory 8 -- true"), Exits(2, {"not a size"}));
  Child& large = brief_waiter("large", "hold npu --need-memory 2G");
  large.await_saying("1GiB of memory is available, and it needs 2GiB");
  EXPECT_THAT(run("hold npu -- job small"), Exits(0));
  set_memory(2048);
  EXPECT_THAT(large.wait(), Exits(0));
  EXPECT_THAT(starts(), ElementsAre("small", "large"));
}

TEST_F(Guards, OnlyThisDevicesFaultEndsAHold) {
  env["HOLD_ON_FAULT"] = "abort";
  log_kernel(kNpuFault);
  Child& npu = holder("a");
  Child& gpu = holder("b", "hold gpu");
  log_kernel(kNpuFault, 11);  // from user space
  log_kernel(kGpuFault);
  EXPECT_THAT(gpu.wait(), Exits(78, {"ABORT GPU/NPU fault: amdgpu"}));
  finish("a");
  EXPECT_THAT(npu.wait(), Prints(""));
  EXPECT_EQ(last_record("gpu")["outcome"], "fault");
  EXPECT_EQ(last_record("gpu")["faults"], Json({kGpuFault}));
}

TEST_F(Guards, AFaultThatIsLoggedAtTheEndOverridesTheCommandsCode) {
  write("hold.toml", std::string("on_fault = 'abort'\ncleanup = 'echo \"3,1,1,-;") + kNpuFault +
                         "\" >>sysroot/dev/kmsg'\n");
  EXPECT_THAT(run("hold npu -- true"), Exits(78));
  EXPECT_THAT(run("HOLD_ON_FAULT=record hold npu -- true"), Exits(0, {"logged a fault"}));
  EXPECT_EQ(history().back()["faults"].size(), 1U);
  EXPECT_THAT(run("HOLD_ON_FAULT=ignore hold npu -- true"), Prints(""));
}

TEST_F(Guards, InAPoolAFaultEndsOnlyTheHoldOfItsCard) {
  add_nvidia(0x3b);
  add_nvidia(0x1a);
  pool(2, "on_fault = 'abort'");
  Child& first = holder("a", "hold gpu");
  Child& second = holder("b", "hold gpu");
  log_kernel("NVRM: Xid (PCI:0000:1a:00): 63, pid=1, Row Remapper");
  log_kernel("NVRM: Xid (PCI:0000:3b:00): 79, pid='<unknown>', GPU has fallen off the bus.");
  EXPECT_THAT(second.wait(), Exits(78));
  finish("a");
  EXPECT_THAT(first.wait(), Exits(0));
}

TEST_F(Guards, ARecentFaultIsAGateAndTheScriptsRefuse) {
  log_kernel(kGpuFault, 3, 30);
  EXPECT_THAT(run("gpu-hold job never"), Exits(78, {"::error::refusing: 1 ", "newest 30s ago"}));
  EXPECT_THAT(run("npu-hold true && GPU_HOLD_RESET_WINDOW_MIN=0.25 gpu-hold true"), Exits(0));
  EXPECT_THAT(run("HOLD_PROFILE=fleet hold gpu -n -- job never"),
              Exits(75, {"1 GPU fault in the last 10m"}));
  log_kernel(kGpuFault);
  EXPECT_THAT(run("HOLD_FAULT_WINDOW=1s hold gpu -- job later"), Exits(0, {"holding off"}));
  write("klog", std::string("Dec 25 09:51:19 box kernel: ") + kNpuFault + "\n");
  EXPECT_THAT(run("GPU_HOLD_KLOG_FILE=klog npu-hold job never"), Exits(78, {"refusing: 1 "}));
  EXPECT_THAT(starts(), ElementsAre("later"));
}

TEST_F(Guards, AnUnreadableLogIsSaidOnceAndRecorded) {
  remove("sysroot/dev/kmsg");
  const Output output = run("HOLD_PROFILE=fleet hold npu -- true");
  EXPECT_THAT(lines_of(output.err), ElementsAre(HasSubstr("the kernel log is unreadable")));
  EXPECT_THAT(history()[0]["notes"].dump(), HasSubstr("unreadable"));
}

TEST_F(Guards, WithoutAccessToKmsgTheJournalIsRead) {
  NEEDS_ACCOUNTS();
  write(
      "bin/journalctl",
      "#!/bin/sh\ncase $* in *' -f '*) exec tail -n +1 -f $BOX/lines;; *) cat $BOX/lines;; esac\n");
  write("lines", "");
  run("chmod 755 bin/journalctl; chmod 600 sysroot/dev/kmsg");
  const std::string hold = as(kAlice) + "env HOLD_ON_FAULT=abort hold npu";
  EXPECT_THAT(run(hold + " -- true"), Exits(0, {"unreadable", "systemd-journal"}))
      << "it shows nothing without access";
  write("lines", std::string("[    0.100000] box kernel: ") + kNpuFault + "\n");
  Child& child = holder("a", hold);
  run("echo \"[99999999.5] box kernel: amdxdna 0000:c5:00.1: Firmware timeout state capture\" "
      ">>lines");
  EXPECT_THAT(child.wait(), Exits(78, {"Firmware timeout"}));
  EXPECT_EQ(history().back()["faults"].size(), 1U);
}

TEST_F(Guards, RetryIsForWhatHoldItselfSaw) {
  write("hold.toml", "on_fault = 'abort'\n");
  for (const std::string code : {"1", "75", "78", "79", "124"})
    run("hold gpu --retry 3 -- sh -c 'exit " + code + "'");
  EXPECT_THAT(run("hold gpu --retry 3 -t 10ms -- sleep 600"), Exits(124));
  EXPECT_EQ(history("fleet/gpu-queue").size(), 6U);
  const std::string fault = std::string("echo \"3,1,1,-;") + kNpuFault + "\" >>sysroot/dev/kmsg";
  EXPECT_THAT(run("hold npu --retry 1 -l a -- sh -c '" + fault + "'"), Exits(78, {"retry 1 of 1"}));
  EXPECT_THAT(run("hold npu --retry 5 -l b -- sh -c 'mkdir once 2>&- && " + fault + "; true'"),
              Exits(0));
  EXPECT_THAT(outcomes(), ElementsAre("a fault", "a fault", "b fault", "b ok"));
  EXPECT_EQ(history()[3]["attempt"], 2);
}

TEST_F(Guards, ACancelledHoldIsNotRetried) {
  write("hold.toml", std::string("on_fault = 'abort'\nretry = 3\ncleanup = 'echo \"3,1,1,-;") +
                         kNpuFault + "\" >>sysroot/dev/kmsg'\n");
  Child& signalled = holder("a");
  signalled.signal(SIGTERM);
  signalled.wait();
  Child& cancelled = holder("b");
  run("hold cancel b");
  cancelled.wait();
  EXPECT_THAT(starts(), ElementsAre("a", "b"));
}

TEST_F(Guards, AWedgedDriverBlocksNeitherStatusNorCancelNorRelease) {
  const std::string card = add_nvidia(1);
  pool(1, "abort_at = 90\non_fault = 'abort'");
  Child& hold = holder("a", "hold gpu");
  await_file(card + "/temperature.read");
  await_file(card + "/energy.read");
  write(card + "/hang", "");
  EXPECT_EQ(status("gpu")["outsiders"], nullptr);
  hold.await_saying("no temperature can be read");
  EXPECT_THAT(run("hold cancel a"), Exits(0));
  EXPECT_THAT(
      lines_of(hold.wait().err),
      ElementsAre(HasSubstr("no temperature"), HasSubstr("cancelled"), HasSubstr("do not answer")));
  EXPECT_EQ(last_record("gpu")["energy_j"], nullptr);
  EXPECT_THAT(leftovers(), IsEmpty());
}

TEST_F(Guards, NoHelperOutlivesTheCommandThatStartedIt) {
  const std::string card = add_nvidia(1);
  pool(1, "start_below = 80\nabort_at = 90");
  write(card + "/temperature", "40");
  const auto expect_none_after = [&](const std::string& command, int code) {
    EXPECT_THAT(run(command), Exits(code)) << command;
    EXPECT_EQ(orphans(), "") << command;
    kill_descendants();
  };
  run("chmod 2775 fleet fleet/*");
  for (const char* command : {"hold status", "hold doctor", "hold metrics", "hold gpu -- true",
                              "hold init --dry-run --group $(id -g)"})
    expect_none_after(command, 0);
  expect_none_after("hold init --group $(id -g) no-such-account", 2);
  write(card + "/temperature", "85");
  expect_none_after("hold gpu -n -- true", 75);
  expect_none_after("hold acquire gpu -n --pid $$", 75);
}

TEST_F(Guards, ACardThatHangsDoesNotHideAnothersHeat) {
  const std::string first = add_nvidia(1);
  const std::string second = add_nvidia(2);
  pool(2, "abort_at = 90");
  Child& hold = holder("a", "hold gpu --count 2");
  await_file(second + "/temperature.read");
  write(first + "/hang", "");
  hold.await_saying("sensor on 0");
  write(second + "/temperature", "95");
  EXPECT_THAT(hold.wait(), Exits(79, {"die at 95C on 1"}));
}

TEST_F(Guards, ASensorsHelperThatIsKilledIsReplaced) {
  const std::string card = add_nvidia(1);
  Child& hold = holder("a", "HOLD_START_BELOW=none HOLD_ABORT_AT=90 hold gpu");
  await_file(card + "/temperature.read");
  for (const std::string& helper : lines_of(read("nvml/starts"))) kill(std::stoi(helper), SIGKILL);
  write(card + "/temperature", "95");
  EXPECT_THAT(hold.wait(), Exits(79));
}

TEST_F(Guards, AReadingOfAllOnesIsNoHeat) {
  set_temperature(511, "amdgpu");
  EXPECT_THAT(run("HOLD_START_BELOW=90 hold gpu -n -- true"), Exits(0, {"no temperature"}));
}

TEST_F(Guards, AFaultAtAnotherAddressIsAnotherCards) {
  add_card("amdgpu", "04", "card0");
  log_kernel(kGpuFault);
  EXPECT_THAT(run("HOLD_FAULT_WINDOW=1m hold gpu -n -- true"), Exits(0));
  add_card("amdgpu", "03", "card1");
  EXPECT_THAT(run("HOLD_FAULT_WINDOW=1m hold gpu -n -- true"), Exits(75));
}

TEST_F(Guards, ASensorThatIsAskedForAndMissingGetsOneWarning) {
  const Output output = run("HOLD_START_BELOW=80 HOLD_ABORT_AT=90 hold npu -- sleep 0.4");
  EXPECT_THAT(lines_of(output.err), ElementsAre(HasSubstr("no temperature can be read")));
  write("sysroot/proc/meminfo", "MemAvailable: lots\n");
  EXPECT_THAT(run("hold npu --need-memory 1G -- true"), Exits(0, {"MemAvailable cannot be read"}));
}

}  // namespace
}  // namespace hold::test
