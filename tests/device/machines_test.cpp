#include "device/monitor/kernel_clock.hpp"
#include "support/machine.hpp"

namespace hold::test {
namespace {

class Machines : public Machine {
 protected:
  static std::string hang_of(const std::string& bus) {
    return "amdgpu 0000:" + bus + ":00.0: amdgpu: ring gfx_0.0.0 timeout, signaled seq=1";
  }
};

TEST_F(Machines, ARyzensGraphicsAreNoMemberBesideARadeon) {
  ryzen_with_radeon();
  EXPECT_EQ(members_by_init(), "0");
  EXPECT_EQ(card(0)["model"], "AMD Radeon RX 7900 XTX");
  EXPECT_EQ(status("gpu")["cards"].size(), 1U);
  pool(2);
  EXPECT_THAT(run("hold doctor gpu").out, HasSubstr("GPU 1 is integrated graphics"));
}

TEST_F(Machines, IntelsGraphicsAreNoMemberBesideArcs) {
  core_with_two_arcs();
  EXPECT_EQ(members_by_init(), "1,2");
  write("hold.toml", "[device.gpu]\nmembers = [1, 2]\nvram = '12G'\n");
  EXPECT_EQ(given("--model b580 --min-vram 12G", "ZE_AFFINITY_MASK"), "1");
}

TEST_F(Machines, IntegratedGraphicsAloneAreTheGpu) {
  strix_halo();
  EXPECT_EQ(members_by_init(), "");
  EXPECT_EQ(card(0)["memory_total_bytes"], 32 * kGiB);
  EXPECT_EQ(status("npu")["cards"][0]["model"], "RyzenAI-npu5");
  log_kernel(hang_of("c5"));
  EXPECT_THAT(run("HOLD_FAULT_WINDOW=1m hold gpu -n -- true"), Exits(75));
}

TEST_F(Machines, TheDesktopOnARyzensGraphicsIsNoOutsiderAndItsHangNoFault) {
  ryzen_with_geforce();
  outsider("desktop", "3<sysroot/dev/dri/card0");
  EXPECT_THAT(status("gpu")["outsiders"], IsEmpty());
  log_kernel(hang_of("13"));
  log_kernel("[drm:amdgpu_job_timedout [amdgpu]] *ERROR* ring sdma0 timeout, signaled seq=5");
  EXPECT_THAT(run("HOLD_FAULT_WINDOW=1m hold gpu -n -- true"), Exits(0));
  log_kernel("NVRM: Xid (PCI:0000:01:00): 79, GPU has fallen off the bus.");
  EXPECT_THAT(run("HOLD_FAULT_WINDOW=1m hold gpu -n -- true"), Exits(75));
}

TEST_F(Machines, APoolOfOneIsTheRealCardsAndNotTheIntegratedOnes) {
  core_with_geforce();
  EXPECT_EQ(members_by_init(), "");
  pool(1);
  EXPECT_EQ(given("", "CUDA_VISIBLE_DEVICES"), "0");
  write("hold.toml", "");
  run("rm -r sysroot/proc/driver");  // as in a container
  log_kernel("i915 0000:00:02.0: [drm] GPU HANG: ecode 12:1:85dffffb");
  EXPECT_THAT(run("HOLD_FAULT_WINDOW=1m hold gpu -n -- true"), Exits(0));
  EXPECT_EQ(card(0)["model"], "NVIDIA GeForce RTX 3060");
}

TEST_F(Machines, ALostCardIsOutOfThePoolAndSaid) {
  two_socket_server();
  for (const auto& [file, text] :
       std::map<std::string, std::string>{{"broken", ""}, {"error", "15"}, {"open_error", "999"}}) {
    write("nvml/0/" + file, text);
    const Output output = run("hold gpu -- printenv HOLD_MEMBERS");
    EXPECT_THAT(output, Exits(0, {"GPU 0 is lost"})) << file;
    EXPECT_EQ(output.out, "1\n");
    EXPECT_EQ(given("--count all"), "1,2,3");
    EXPECT_THAT(run("hold gpu --member 0 -- true"), Exits(2, {"GPU 0 is lost"}));
    EXPECT_EQ(status("gpu")["members"][0]["state"], "lost");
    EXPECT_THAT(run("hold doctor gpu").out, HasSubstr("GPU 0 is lost"));
    remove("nvml/0/" + file);
  }
  write("nvml/0/open_error", "4");
  EXPECT_EQ(given(""), "0") << "a lack of rights says nothing of the card";
}

TEST_F(Machines, AWaiterForALostCardKeepsNobodyBackAndGetsItWhenItReturns) {
  two_socket_server();
  holder("a", "hold gpu");
  Child& patient = brief_waiter("patient", "hold gpu --member 0");
  write("nvml/0/error", "16");
  finish("a");
  patient.await_saying("it needs a reset");
  EXPECT_THAT(run("hold gpu -- job other"), Exits(0));
  remove("nvml/0/error");
  EXPECT_THAT(patient.wait(), Exits(0));
}

TEST_F(Machines, APreemptibleHoldYieldsWhenTheOnlyFreeCardIsLost) {
  two_socket_server();
  write("nvml/0/error", "15");
  holder("a", "hold gpu --member 1,2");
  Child& spare = holder("spare", "hold gpu --preemptible");
  holder("b", "hold gpu");
  spare.await_saying("preempted by 'b'");
  write("nvml/1/error", "15");
  EXPECT_THAT(run("hold gpu --count 3 -- true"), Exits(2, {"lost"}));
}

TEST_F(Machines, ARadeonThatReadsAsAllOnesIsLost) {
  write(radeon("03", "W7900", 48) + "/config", std::string(64, '\xff'));
  radeon("04", "W7900", 48);
  pool(2);
  EXPECT_EQ(given(""), "1");
}

TEST_F(Machines, AnOccupiedCardIsHandedOutLast) {
  mixed_workstation();
  Child& notebook = outsider("notebook",
                             "3<sysroot/dev/nvidiactl 4<sysroot/dev/nvidia0 "
                             "5<sysroot/dev/nvidia1 6<sysroot/dev/nvidia2");
  EXPECT_EQ(given(""), "0") << "CUDA opens every card only to count it";
  write("nvml/0/processes", std::to_string(notebook.pid()) + "\n");
  const Json all = status("gpu");
  EXPECT_EQ(all["members"][0]["state"], "occupied");
  EXPECT_EQ(all["members"][1]["state"], "free");
  EXPECT_EQ(all["outsiders"].size(), 1U);
  EXPECT_EQ(given(""), "1");
  EXPECT_EQ(given("--count 2"), "1,2");
  holder("a", "hold gpu");
  EXPECT_EQ(given("--member 0"), "0") << "a has looked at it, and given it back";
  holder("b", "hold gpu");
  EXPECT_EQ(given(""), "0");
}

TEST_F(Machines, AJobOnAnotherMemberIsNamedInStatusAndTheRecord) {
  radeon("03", "W7900", 48);
  radeon("04", "W7900", 48);
  pool(2);
  Child& hold = start("hold gpu -l a -- sh -c 'exec job a stay 3<sysroot/dev/dri/renderD129'");
  hold.await_saying("the command uses GPU 1, but this hold has only GPU 0");
  EXPECT_EQ(card(1)["outsiders"][0]["hold"], "a");
  EXPECT_THAT(run("hold status gpu").out, HasSubstr("of the hold 'a'"));
  finish("a");
  EXPECT_THAT(hold.wait(), Exits(0));
  EXPECT_EQ(last_record("gpu")["other_members"], Json({"1"}));
}

TEST_F(Machines, ARuntimeThatOpensEveryCardHasNotStrayed) {
  mixed_workstation();
  Child& hold =
      start("hold gpu -- sh -c 'exec job a stay 3<sysroot/dev/nvidiactl 4<sysroot/dev/nvidia1'");
  await_start("a");
  await_readings("nvml/0/energy");
  EXPECT_THAT(status("gpu")["outsiders"], IsEmpty());
  finish("a");
  EXPECT_THAT(hold.wait(), Prints(""));
  EXPECT_THAT(run("hold gpu -- python3 -c 'import mmap, os, time\n"
                  "os.open(\"sysroot/dev/nvidiactl\", 0)\n"
                  "f = open(\"sysroot/dev/nvidia2\", \"r+b\"); f.truncate(1)\n"
                  "m = mmap.mmap(f.fileno(), 1)\n"
                  "while \"command uses\" not in open(\"said\").read(): time.sleep(0.01)' 2>said"),
              Exits(0));
  EXPECT_EQ(last_record("gpu")["other_members"], Json({"2"}));
}

TEST_F(Machines, AContainersNodeIsKnownByItsNumberAndNotItsName) {
  if (!is_root()) GTEST_SKIP() << "making a device node needs root";
  radeon("03", "W7900", 48);
  radeon("04", "W7900", 48);
  pool(2);
  write("sysroot/sys/class/drm/renderD129/dev", "1:7\n");  // /dev/full, which nothing keeps open
  if (run("mkdir box; mknod box/renderD128 c 1 7 && : <box/renderD128").code != 0)
    GTEST_SKIP() << "this folder allows no device node";
  Child& inside = outsider("inside", "3<box/renderD128");
  EXPECT_THAT(card(0)["outsiders"], IsEmpty());
  EXPECT_THAT(card(1)["outsiders"].dump(), HasSubstr("\"pid\":" + std::to_string(inside.pid())));
}

TEST_F(Machines, DoctorSaysWhenTwoDevicesNameOneCard) {
  mixed_workstation();
  const auto said = [&](const std::string& big) {
    write("hold.toml", "[device.gpu]\nmembers = [0, 1]\n[device.big]\nvendor = 'nvidia'\n" + big);
    return run("hold doctor").out;
  };
  EXPECT_THAT(said("members = ['0000:21:00.0', 2]"), HasSubstr("name the same card, 0000:21:00.0"));
  EXPECT_THAT(said("members = ['GPU-1-uuid']"), HasSubstr("name the same card"));
  EXPECT_THAT(said(""), HasSubstr("name the same card"));
  EXPECT_THAT(said("members = [2]"), Not(HasSubstr("same card")));
}

TEST_F(Machines, DoctorSaysWhenTheNodesOfOneDeviceAreACardOfAnother) {
  add_card("amdxdna", "c6", "accel0");
  write("hold.toml", "[device.fpga]\nnodes = ['" + path("sysroot/dev/accel/accel0") + "']\n");
  EXPECT_THAT(run("hold doctor").out, HasSubstr("npu and fpga name the same card"));
}

TEST_F(Machines, AnNpuWhoseSensorCannotBeReadGoesByTheDie) {
  const std::string sensor = add_card("amdxdna", "c6", "accel0") + "/hwmon/hwmon5/temp1_input";
  set_temperature(95);
  run("mkdir -p " + sensor);
  EXPECT_THAT(run("hold npu -n -- true"), Exits(75, {"die at 95C"}));
  EXPECT_THAT(run("HOLD_START_BELOW=none HOLD_ABORT_AT=93 hold npu -- sleep 600"), Exits(79));
  run("rmdir " + sensor);
  write(sensor, "50000\n");
  EXPECT_THAT(run("hold npu -n -- true"), Exits(0));
}

TEST_F(Machines, ARadeonThatSleepsIsReadOnceItWakes) {
  const std::string card = radeon("03", "W7900", 48);
  const std::string power = card + "/hwmon/hwmon3/power1_average";
  write(card + "/power/runtime_status", "suspended\n");
  write(card + "/hwmon/hwmon3/temp1_input", "");
  write(power, "");
  Child& hold = holder("a", "HOLD_START_BELOW=80 hold gpu");
  await_readings(card + "/power/runtime_status");
  write(power, "100000000\n");
  write(card + "/power/runtime_status", "active\n");
  await_readings(power);
  finish("a");
  EXPECT_THAT(hold.wait(), Prints(""));
  EXPECT_GT(last_record("gpu")["energy_j"], 0);
}

TEST_F(Machines, AKernelClockThatIsAheadLetsAFaultGrowOld) {
  env["HOLD_FAULT_WINDOW"] = "10m";
  log_kernel(hang_of("03"), 3, -3600);
  log_kernel("PM: suspend exit", 6, -7200);
  EXPECT_THAT(run("hold gpu -n -- true"), Exits(0));
  log_kernel(hang_of("03"), 3, -7201);
  EXPECT_THAT(run("hold gpu -n -- true"), Exits(75));
  EXPECT_THAT(run("HOLD_FAULT_WINDOW=1s hold gpu -w 60 -- true"), Exits(0));
}

TEST_F(Machines, AKernelClockThatIsBehindHidesNoNewFault) {
  env["HOLD_FAULT_WINDOW"] = "20s";
  log_kernel("PM: suspend exit", 6, 41);
  EXPECT_THAT(run("hold gpu -n -- true"), Exits(0));
  log_kernel(hang_of("03"), 3, 40);
  EXPECT_THAT(run("hold gpu -n -- true"), Exits(75));
}

TEST(KernelClock, OneThatAgreesWithOursIsLeftAlone) {
  hold::KernelClock clock;
  std::vector<Instant> stamps;
  for (Instant time{1h}; time < Instant{2h}; time += 7min) {
    stamps.push_back(time - 3min);
    clock.note(time, stamps);
    EXPECT_EQ(clock.ahead, 0s);
  }
}

TEST_F(Machines, ASliceKeepsTheNameThatAnOlderDriverGivesIt) {
  mig_server();
  write("nvml/0/slices/0/uuid", "MIG-GPU-uuid/10/0");
  EXPECT_EQ(members_by_init(), "MIG-GPU-uuid/10/0,MIG-2-uuid,MIG-3-uuid,1");
}

TEST_F(Machines, AnXidOfACardEndsItsSlicesAndOneOfASliceOnlyThat) {
  mig_server();
  EXPECT_EQ(members_by_init(), "MIG-0-uuid,MIG-2-uuid,MIG-3-uuid,1");
  write("hold.toml",
        "on_fault = 'abort'\n[device.gpu]\nmembers = ['MIG-0-uuid', 'MIG-2-uuid', 1]\n");
  Child& first = holder("a", "hold gpu");
  Child& second = holder("b", "hold gpu");
  Child& other_card = holder("c", "hold gpu");
  EXPECT_EQ(card(1)["memory_total_bytes"], 9984L << 20);
  log_kernel("NVRM: Xid (PCI:0000:17:00 GPU-I:12): 94, pid=7, Contained: SM (0x1). RST: No");
  EXPECT_THAT(second.wait(), Exits(78, {"GPU-I:12"}));
  log_kernel("NVRM: Xid (PCI:0000:17:00): 79, pid='<unknown>', GPU has fallen off the bus.");
  EXPECT_THAT(first.wait(), Exits(78, {"fault: NVRM: Xid (PCI:0000:17:00): 79"}));
  finish("c");
  EXPECT_THAT(other_card.wait(), Exits(0));
}

TEST_F(Machines, PartitionsAreMembers) {
  partitioned_mi300x();
  const std::string all = "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15";
  EXPECT_EQ(members_by_init(), all);
  pool(16, "on_fault = 'abort'\nmask_by_uuid = true");
  EXPECT_EQ(given("--count all", "ROCR_VISIBLE_DEVICES"), all);
  EXPECT_EQ(given("--member 9", "HOLD_RENDER_NODES"), path("sysroot/dev/dri/renderD137"));
  EXPECT_EQ(card(9)["memory_total_bytes"], 24 * kGiB);
  Child& first = holder("a", "hold gpu");
  Child& second = holder("b", "hold gpu");
  EXPECT_EQ(given("--count 8 --linked"), "2,3,4,5,6,7,8,9");
  log_kernel(hang_of("0c"));
  EXPECT_THAT(first.wait(), Exits(78));
  EXPECT_THAT(second.wait(), Exits(78));
}

TEST_F(Machines, TheHardwareCheckPassesOnASimulatedCardAndWritesItsReport) {
  core_with_geforce();
  write("nvml/0/throttle", "4");
  write("nvml/0/clock", "2520");
  run("mkdir bin; ln -s $(command -v simulated-gpu) bin/nvidia-smi; touch sysroot/dev/nvidia-uvm");
  Child& check =
      start("PATH=$BOX/bin:$PATH HOLD=hold PAYLOAD=simulated-gpu ENERGY_SECONDS=3 " HOLD_SOURCE
            "/tools/hardware/check report");
  // Together its checks sleep for nearly as long as one wait may last.
  for (const char* step : {"only an idle hold", "a lazy hold waits", "the record says"})
    await(step, [&] { return has(read("report"), step) || check.has_ended(); });
  EXPECT_THAT(check.wait(), Exits(0)) << read("report");
  EXPECT_THAT(read("report"), HasSubstr("ok: energy agrees with nvidia smi"));
}

TEST_F(Machines, OnlyTheHoldsOwnCardsStayOpen) {
  mixed_workstation();
  for (const std::string name : {"listed", "unlisted"}) {
    run("rm -f nvml/*/*.read");
    Child& hold = holder(name, "HOLD_ABORT_AT=90 hold gpu --member 1");
    await_file("nvml/1/energy.read");
    await_file("nvml/1/temperature.read");
    EXPECT_THAT(run("for n in 0 1 2; do flock -n nvml/$n/handle true || echo $n; done"),
                Prints("1\n"));
    finish(name);
    hold.wait();
    run("rm -rf sysroot/proc/driver");
  }
}

}  // namespace
}  // namespace hold::test
