#include "support/machine.hpp"

namespace hold::test {
namespace {

class Disturbances : public Machine {
 protected:
  static constexpr const char* kXid = "NVRM: Xid (PCI:0000:02:00): 48, pid=7, double bit ECC error";
};

TEST_F(Disturbances, AFaultIsRecordedAndSaidByDefault) {
  add_nvidia(1);
  add_nvidia(2);
  pool(2);
  Child& sound = holder("a", "hold gpu");
  Child& faulty = holder("b", "hold gpu");
  log_kernel(kXid);
  faulty.await_saying("the kernel logged a fault of the device");
  finish("b");
  EXPECT_THAT(faulty.wait(), Exits(0));
  EXPECT_EQ(last_record("gpu")["faults"], Json({kXid}));
  finish("a");
  EXPECT_THAT(sound.wait(), Prints(""));
  EXPECT_EQ(last_record("gpu")["faults"], Json::array());
}

TEST_F(Disturbances, WithoutTheLogTheRecordDoesNotKnowAndNothingIsSaid) {
  remove("sysroot/dev/kmsg");
  EXPECT_THAT(run("hold npu -- true"), Prints(""));
  EXPECT_EQ(last_record("npu")["faults"], nullptr);
  EXPECT_THAT(last_record("npu")["notes"], IsEmpty());
}

TEST_F(Disturbances, ALongerHoldAsksTheJournalAtItsEnd) {
  NEEDS_ACCOUNTS();
  write("bin/journalctl",
        "#!/bin/sh\necho '[99999999.5] box kernel: amdxdna: TDR timeout detected'");
  run("chmod 755 bin/journalctl; chmod 600 sysroot/dev/kmsg");
  EXPECT_THAT(run(as(kAlice) + "hold npu -- sleep 1.1"), Exits(0, {"logged a fault"}));
  EXPECT_EQ(last_record("npu")["faults"].size(), 1U);
}

TEST_F(Disturbances, AnOutsiderDuringAHoldIsSaidAndRecordedAndASharerIsNone) {
  core_with_geforce();
  Child& hold = holder("a", "hold gpu --vram 1G");
  holder("b", "WITNESS=-b hold gpu --vram 1G");
  const pid_t stranger = start("sleep 600").pid();
  set_use(0, 3, {{pid_of("a"), 1}, {pid_of("b"), 1}, {stranger, 1}});
  hold.await_saying("gpu is also in use without a ticket, by sleep (");
  finish("a");
  EXPECT_THAT(hold.wait(), Exits(0));
  const Json named = last_record("gpu")["outsiders"];
  ASSERT_EQ(named.size(), 1U);
  EXPECT_THAT(named.dump(), HasSubstr("pid " + std::to_string(stranger)));
}

TEST_F(Disturbances, AnOutsiderOnAnNpuIsKnownByItsDescriptor) {
  strix_halo();
  Child& hold = holder("a");
  outsider("stranger", "3<sysroot/dev/accel/accel0");
  hold.await_saying("npu is also in use without a ticket, by job (");
}

TEST_F(Disturbances, AContainerWithTheHoldsMarkIsNoOutsider) {
  NEEDS_NAMESPACES();
  strix_halo();
  holder("a");
  const std::string mark = "/hold-" + status()["holders"][0]["id"].get<std::string>();
  write("container", "mkdir root; mount -t tmpfs none root; cd root; mkdir ." + mark +
                         "; mount -t tmpfs none ." + mark +
                         "\nexec python3 -c 'import os, time; ready = open(\"../ready\", \"w\");"
                         " os.chroot(\".\"); ready.write(\"yes\"); ready.close(); time.sleep(600)'"
                         " 3<../sysroot/dev/accel/accel0");
  start("unshare -m sh container");
  await("the container", [&] { return read("ready") == "yes"; });
  EXPECT_THAT(status()["outsiders"], IsEmpty());
}

TEST_F(Disturbances, InAContainerNvmlsPidsAreNamedIfTheyAreOurs) {
  NEEDS_NAMESPACES();
  core_with_geforce();
  const Output output =
      run("unshare -pf --mount-proc sh -c 'echo $$ >nvml/0/processes; hold status gpu; true'");
  EXPECT_THAT(output.out, HasSubstr("in use without a ticket: sh ("));
}

TEST_F(Disturbances, AClientThatOnlyDrawsOccupiesNoCard) {
  mixed_workstation();
  const std::string desktop = std::to_string(start("sleep 600").pid());
  for (const std::string number : {"0", "1", "2"})
    write("nvml/" + number + "/graphics", desktop + " 4194304\n");
  EXPECT_EQ(card(0)["state"], "free");
  EXPECT_THAT(run("HOLD_WAIT_FOR_OUTSIDERS=true hold gpu -n -- true"), Prints(""));
  write("nvml/0/graphics", desktop + " " + std::to_string(20 * kGiB) + "\n");
  EXPECT_EQ(card(0)["state"], "occupied") << "that is a model that runs through Vulkan";
}

TEST_F(Disturbances, OnARadeonAClientThatDrawsIsKnownByItsNameOrItsEngines) {
  radeon("03", "W7900", 48);
  run("cp $(command -v sleep) Xorg");
  const pid_t server = start("./Xorg 600 3<sysroot/dev/dri/card0").pid();
  await("Xorg", [&] { return contents("/proc/" + std::to_string(server) + "/comm") == "Xorg\n"; });
  const pid_t browser = outsider("browser", "3<sysroot/dev/dri/renderD128").pid();
  const std::string fdinfo = "sysroot/proc/" + std::to_string(browser) + "/fdinfo/3";
  write(fdinfo, "drm-engine-gfx:\t500 ns\ndrm-memory-vram:\t200 MiB\n");
  EXPECT_EQ(card(0)["state"], "free");
  write(fdinfo, "drm-engine-gfx:\t500 ns\ndrm-engine-compute:\t9 ns\n");
  EXPECT_EQ(card(0)["state"], "occupied");
}

TEST_F(Disturbances, AnEnergyCounterThatStandsStillHasMeasuredNothing) {
  write(add_card("i915", "03", "card0") + "/hwmon/hwmon2/energy1_input", "5000000\n");
  EXPECT_THAT(run("hold gpu -- true"), Exits(0));
  EXPECT_EQ(last_record("gpu")["energy_j"], nullptr);
}

TEST_F(Disturbances, AfterManyNotesTheLastIsStillSaidAndRecorded) {
  Child& hold = holder("a", "hold npu -t 1h");
  ASSERT_THAT(run("for n in {1..25}; do hold extend a 1m || exit; done"), Exits(0));
  hold.await_saying("is now 1h25m");
  run("hold cancel a");
  EXPECT_THAT(hold.wait().err, HasSubstr("cancelled by"));
  const Lines notes = last_record("npu")["notes"];
  EXPECT_EQ(notes.size(), 21U);
  EXPECT_THAT(notes.front(), HasSubstr("is now 1h1m"));
  EXPECT_THAT(notes.back(), HasSubstr("cancelled by"));
}

}  // namespace
}  // namespace hold::test
