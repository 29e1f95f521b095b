#include "support/rig.hpp"

namespace hold::test {
namespace {

// Leases whose processes have the device open, and leases that a program takes.
class LeaseUsers : public Rig {
 protected:
  LeaseUsers() {
    add_card("amdxdna", "c5", "accel0");
    env["NODE"] = path("sysroot/dev/accel/accel0");
  }

  Child& shell(const std::string& options, const std::string& then) {
    write("owner.sh", "eval \"$(hold acquire npu --pid $$ -l a " + options + ")\"\n" + then + "\n");
    return start("bash owner.sh");
  }

  // A Python program, in which hold(...) runs that command and returns its result.
  Output program(const std::string& body) {
    write("program.py", R"py(import json, os, subprocess
def hold(*words, **more):
    return subprocess.run(["hold", *words], capture_output=True, text=True, **more)
def acquire(device, *more):
    return json.loads(hold("acquire", device, "--json", "--pid", str(os.getpid()), *more).stdout)
def states():
    print(*(one["state"] for one in json.loads(hold("status", "--json").stdout)["devices"]))
)py" + body);
    return run("python3 program.py");
  }
};

TEST_F(LeaseUsers, AProgramThatOverrunsIsEndedBeforeTheNextJobStarts) {
  Child& owner = shell("-t 3s", "exec job a stay 3<$NODE");
  await_start("a");
  EXPECT_THAT(run("hold npu -l b -- job b"), Exits(0));
  ASSERT_TRUE(owner.has_ended());
  EXPECT_EQ(owner.wait().signal, SIGTERM);
  EXPECT_THAT(outcomes(), ElementsAre("a timeout", "b ok"));
  EXPECT_THAT(history()[0]["notes"].dump(), HasSubstr("has the device open is ended: job (pid"));
}

TEST_F(LeaseUsers, ACancelEndsOnlyItsOwnProcessesThatHaveTheDeviceOpen) {
  start("WITNESS=1 sh -c 'exec job stranger stay 3<$NODE'");
  shell("--grace 100ms", R"sh(
    (trap '' TERM; WITNESS=2 exec env -u HOLD_UNDER_$HOLD_ID job deaf stay 3<$NODE) &
    WITNESS=3 setsid -f job orphan stay 3<$NODE
    WITNESS=4 job idle stay &
    WITNESS=5 hold gpu -- sh -c 'exec job nested stay 3<$NODE' &
    WITNESS=6 exec job shell stay)sh");
  for (const char* name : {"stranger", "deaf", "orphan", "idle", "nested", "shell"})
    await_start(name);
  EXPECT_THAT(run("hold cancel a; hold npu -- true"), Exits(0));
  for (const char* name : {"deaf", "orphan"}) EXPECT_FALSE(lives(pid_of(name))) << name;
  for (const char* name : {"stranger", "idle", "nested", "shell"})
    EXPECT_TRUE(lives(pid_of(name))) << name;
}

TEST_F(LeaseUsers, ReleaseEndsNoneAndTheLeaseLastsUntilTheDeviceIsClosed) {
  shell("", "job a stay 3<$NODE; WITNESS=own exec job after stay");
  await_start("a");
  for (int round = 0; round < 2; ++round)
    EXPECT_THAT(run("hold release a"), Exits(125, {"job (pid " + std::to_string(pid_of("a"))}));
  Child& next = brief_waiter("b");
  next.await_saying("held by 'a'");
  finish("a");
  EXPECT_THAT(next.wait(), Exits(0));
  EXPECT_THAT(outcomes(), ElementsAre("a ok", "b ok"));
}

TEST_F(LeaseUsers, OneThatOutlivesItsOwnerIsWaitedForUntilACancel) {
  Child& owner = shell("", "job a stay 3<$NODE & until test -s pid.a; do sleep 0.01; done");
  owner.wait();
  EXPECT_THAT(run("hold release a"), Exits(125));
  EXPECT_THAT(run("hold cancel a; hold npu -l b -- job b"), Exits(0));
  EXPECT_FALSE(lives(pid_of("a")));
}

TEST_F(LeaseUsers, AReleaseStillSweeps) {
  shell("--sweep", "job a stay 3<$NODE & wait");
  await_start("a");
  EXPECT_THAT(run("hold release a"), Exits(0));
  EXPECT_FALSE(lives(pid_of("a")));
}

TEST_F(LeaseUsers, AProgramGetsJsonAndReleasesItsOwnLeases) {
  pool(2);
  EXPECT_THAT(program(R"py(
lease = acquire("gpu", "--member", "1")
print(lease["members"], lease["environment"]["CUDA_VISIBLE_DEVICES"],
      lease["environment"]["HOLD_LEASE"] == lease["id"])
acquire("npu")
print(hold("release").returncode); states()
subprocess.run("hold release; true", shell=True); states()
print(hold("release").returncode)
acquire("gpu"); acquire("npu")
hold("release", "gpu"); states()
hold("release", "--all"); states()
)py"),
              Prints("['1'] 1 True\n0\nheld free\nfree free\n0\nfree held\nfree free\n"));
}

TEST_F(LeaseUsers, AProgramReleasesItsOwnLeaseBeforeThatOfItsShell) {
  program("");
  write("program.py", read("program.py") + "acquire('npu'); hold('release'); states()");
  EXPECT_THAT(run("eval \"$(hold acquire gpu --pid $$)\"; python3 program.py; hold release"),
              Prints("held free\n"));
}

TEST_F(LeaseUsers, ReleaseFailsWhileALeaseThatWasProbablyMeantIsLeft) {
  run("hold acquire gpu -l done --pid $$ >/dev/null; hold release done");
  run("hold acquire npu -l nightly --pid " + std::to_string(getpid()) + " >variables");
  EXPECT_THAT(run("hold release nightyl"), Exits(2, {"'nightly'"}));
  EXPECT_THAT(program("for words in [], ['npu']: print(hold('release', *words).returncode)"),
              Prints("2\n2\n"));
  EXPECT_THAT(run("hold release done && hold release --quiet never"), Exits(0));
  EXPECT_THAT(run(". ./variables; mkdir -p other/npu-queue; ONEBIT_HOLD_DIR=other hold release"),
              Exits(2, {"still holds npu"}));
  EXPECT_EQ(status()["state"], "held");

  const pid_t hold = status()["holders"][0]["pid"];
  kill_together({hold, std::stoi(run("pgrep -nP " + std::to_string(hold)).out)});
  await("its death", [&] { return status()["holders"].empty(); });
  EXPECT_THAT(run(". ./variables; hold release"), Exits(125, {"was killed"}));
}

}  // namespace
}  // namespace hold::test
