#include <sys/wait.h>

#include "base/text.hpp"
#include "support/detached.hpp"

// A fault of the box is no failure of a detached job.
namespace hold::test {
namespace {

class BadDay : public Detached {
 protected:
  static constexpr int kLines = 12;

  // Its first job stays until it is told to end.
  void submit_sweep(const std::string& hold = "hold npu") {
    write("list", "1 stay\n" + run("seq 2 " + std::to_string(kLines)).out);
    submit("-l s --each list -- sh -c 'job $0' {}", hold);
    await_start("1");
  }
  void await_pause(const std::string& reason, const std::string& hold = "hold") {
    await("a pause for " + reason, [&] {
      const std::string shown = run(hold + " status npu").out;
      return has(shown, "paused: ") && has(shown, reason);
    });
  }
  void expect_each_ran_once(const std::string& hold = "hold") {
    EXPECT_THAT(run(hold + " wait s"), Exits(0));
    EXPECT_THAT(starts(), testing::UnorderedElementsAreArray(
                              lines_of(run("seq " + std::to_string(kLines)).out)));
  }
  // From now on commands run where that folder is a small disk. Returns their prefix.
  std::string mount_small_disk(const std::string& folder, const std::string& options) {
    Child& keeper = start("unshare -m sh -c 'mount -t tmpfs -o mode=755," + options + " none " +
                          folder + " && touch mounted && exec sleep 600'");
    await_file("mounted");
    return "nsenter -m -t " + std::to_string(keeper.pid()) + " --wdns=$BOX ";
  }
};

TEST_F(BadDay, ASweepWaitsOutATypoInTheConfig) {
  submit_sweep();
  write("hold.toml", "time = 20m\n");
  finish("1");
  await_pause("hold.toml:1");
  write("hold.toml", "");
  expect_each_ran_once();
}

TEST_F(BadDay, ASweepWaitsOutAFullQueueDisk) {
  NEEDS_NAMESPACES();
  const std::string there = mount_small_disk("fleet", "size=256k");
  run(there + "mkdir fleet/npu-queue");
  submit_sweep(there + "hold npu");
  Child& filler =
      start(there + "sh -c 'until test -e enough; do cat /dev/zero >>fleet/fill; done 2>&-'");
  await("a full disk", [&] { return has(run(there + "df fleet").out, "100%"); });
  finish("1");
  await("a wait for space", [&] {
    const std::string shown = run(there + "hold status npu").out;
    return has(shown, "space") || has(shown, "full");
  });
  write("enough", "");
  filler.wait();
  run(there + "rm fleet/fill");
  expect_each_ran_once();
  EXPECT_EQ(lines_of(run(there + "hold history --json").out).size(), std::size_t{kLines});
}

TEST_F(BadDay, ASweepWaitsOutAQuotaOfFiles) {
  NEEDS_NAMESPACES();
  const std::string there = mount_small_disk("home", "nr_inodes=60");
  submit_sweep(there + "hold npu");
  run(there + "sh -c 'mkdir home/fill; for n in $(seq 60); do touch home/fill/$n; done'");
  finish("1");
  await_pause("No space", there + "hold");
  run(there + "rm -r home/fill");
  expect_each_ran_once(there + "hold");
}

TEST_F(BadDay, ASweepWaitsOutALimitOnProcesses) {
  NEEDS_ACCOUNTS();
  // No other test uses this account, whose processes all count.
  run("install -d -o 61077 carol");
  const std::string carol = "HOME=$BOX/carol " + as(61077);
  write("list", run("seq " + std::to_string(kLines)).out);
  holder("first");
  submit("-l s --each list -- bash -c 'echo $0 >>ran' {}", carol + "prlimit --nproc=40: hold npu");
  Child& hog =
      start(carol + "sh -c 'for n in $(seq 40); do sleep 600 & done; touch hogging; wait'");
  await_file("hogging");
  finish("first");
  await_pause("ulimit -u", carol + "hold");
  kill(-hog.pid(), SIGKILL);
  hog.wait();
  await("the end of the hogs", [&] {
    while (waitpid(-hog.pid(), nullptr, WNOHANG) > 0) {
    }
    return kill(-hog.pid(), 0) != 0;
  });
  EXPECT_THAT(run(carol + "hold wait s"), Exits(0));
  EXPECT_EQ(run("sort -n ran").out, read("list"));
}

TEST_F(BadDay, OnAFullHomeNothingStartsButEndsAndCancelsAreRecorded) {
  NEEDS_NAMESPACES();
  const std::string there = mount_small_disk("home", "size=256k");
  const std::string hold = there + "hold";
  submit_sweep(hold + " npu");
  submit("-l other -- job other", hold + " npu");
  run(there + "sh -c 'cat /dev/zero >home/fill'");
  finish("1");
  await_pause("No space", hold);
  EXPECT_THAT(run(hold + " cancel other && " + hold + " status").out, HasSubstr("1 done"));
  EXPECT_THAT(starts(), ElementsAre("1"));
  run(there + "rm home/fill; " + hold + " rerun --lost");
  expect_each_ran_once(hold);
}

TEST_F(BadDay, ALogThatFillsTheDiskMakesRoomAndSaysSo) {
  NEEDS_NAMESPACES();
  const std::string hold = mount_small_disk("home", "size=1m") + "hold";
  holder("first");
  submit("-l loud -- sh -c 'echo first; yes | head -c 30M; echo last'", hold + " npu");
  submit("-l next -- true", hold + " npu");
  finish("first");
  EXPECT_THAT(run(hold + " wait loud next"), Exits(0, {"its log may lack output"}));
  EXPECT_THAT(run(hold + " logs loud | sed -n '1p;$p'"), Prints("first\nlast\n"));
}

TEST_F(BadDay, ASweepWhoseDirectoryStaysAwayFailsAsAWhole) {
  run("mkdir work; seq 50 >list");
  holder("first");
  submit("-l s --notify 'echo >>$BOX/told' --each ../list -- job {}", "cd work; hold npu");
  remove("work");
  finish("first");
  EXPECT_THAT(run("hold wait s"), Exits(75, {"50 failed"}));
  EXPECT_THAT(lines_of(read("told")).size(), AllOf(testing::Ge(1U), testing::Le(5U)));
}

TEST_F(BadDay, TheCommandsThatPeopleNeedWorkWithABrokenConfig) {
  submit("-l done -- echo out");
  run("hold wait done; mv home/.local/state/hold/jobs moved");
  holder("a");
  for (const char* mistake : {"[device.gpu]\ntime = 20m\n", "[device.gpu]\ntiem = '20m'\n",
                              "[device.gpu\nmembers = [0]\n"}) {
    write("hold.toml", "jobs_dir = '" + path("moved") + "'\n" + mistake);
    for (const std::string command :
         {"status", "pause npu", "resume npu", "wait done", "logs done", "history"})
      EXPECT_THAT(run("hold " + command), Exits(0, {"warning", "hold.toml:"}))
          << command << mistake;
    EXPECT_THAT(run("hold npu -n -- true"), Exits(2));
  }
  EXPECT_THAT(run("hold cancel a"), Exits(0, {"warning"}));
}

TEST_F(BadDay, AHalfWrittenHeadingIsAnOrdinaryMistake) {
  for (const char* text :
       {"[", "[[[", "[.gpu]", "[$DEV]", "[=", "[ #x", "a = [}", "[\u201cdevice\u201d]"}) {
    write("hold.toml", text + std::string("\n"));
    EXPECT_THAT(run("hold npu -- true"), Exits(2, {"hold.toml:1"})) << text;
    EXPECT_THAT(run("hold status"), Exits(0, {"hold.toml:1"})) << text;
  }
}

TEST_F(BadDay, ASweepWhoseFolderIsDeletedLeavesNoProcess) {
  holder("first");
  const std::string id = submit("--each - -- job {}", "seq 20 | hold npu")[0].substr(0, 6);
  await("a full window", [&] { return status()["waiters"].size() == 4; });
  const pid_t runner = std::stoi(run("ps -o ppid= " + status()["waiters"][0]["pid"].dump()).out);
  remove(kStore + id);
  finish("first");
  await("the end of its processes", [&] { return !lives(runner); });
  EXPECT_THAT(starts(), ElementsAre("first"));
}

TEST_F(BadDay, AKeyWithEndlessDotsIsRefused) {
  run("(yes a. | head -400000 | tr -d '\\n'; echo 'a = 1') >hold.toml");
  EXPECT_THAT(run("hold npu -- true"), Exits(2, {"more dots than the limit"}));
  EXPECT_THAT(run("hold status"), Exits(0, {"more dots than the limit"}));
}

TEST_F(BadDay, ALogStaysWholeHoweverItIsOpened) {
  submit(
      "-l a --notify 'echo told >/dev/stdout' -- sh -c 'echo one; echo two >/dev/stderr; echo "
      "three | tee /dev/stderr'");
  EXPECT_THAT(run("hold logs -f a"), Prints("one\ntwo\nthree\nthree\ntold\n"));
}

TEST_F(BadDay, ALongLogKeepsItsBeginningAndItsEnd) {
  write("hold.toml", "log_size = '64K'\n");
  submit("-l a -- seq 500000");
  EXPECT_THAT(run("hold logs -f a | tail -1").out, "500000\n");
  EXPECT_THAT(run("hold logs a").out,
              AllOf(testing::StartsWith("1\n2\n"), HasSubstr("left out here"),
                    testing::EndsWith("499999\n500000\n"), testing::SizeIs(testing::Le(65536U))));
}

// The follower is halted after each of its first reads in turn, and the log is cut meanwhile.
TEST_F(BadDay, AFollowerShowsTheGapAndTheEndWheneverTheLogIsCut) {
  write("hold.toml", "log_size = '16K'\n");
  int round = 0;
  for (const std::string options : {"-f", "-f --tail 0"}) {
    for (int reads = 1; reads <= 10; ++reads) {
      const std::string name = concat("a", ++round);
      SCOPED_TRACE(concat(options, ", after read ", reads));
      const std::string id =
          submit(concat("-- sh -c 'seq 3300; job ", name, " stay; seq 50000'")).at(0);
      const std::string log = json("hold show --json " + id)["log"];
      await("the first lines", [&] { return has(contents(log), "\n3300\n"); });
      Child& follower =
          start(concat("strace -P ", log, " -e inject=pread64:signal=STOP:when=", reads,
                       " hold logs ", options, " ", id));
      follower.await_saying("stopped by SIGSTOP");
      finish(name);
      EXPECT_THAT(run("hold wait " + id), Exits(0));
      kill(-follower.pid(), SIGCONT);
      EXPECT_THAT(follower.wait().out,
                  AllOf(HasSubstr("left out here"), testing::EndsWith("49999\n50000\n")));
    }
  }
}

TEST_F(BadDay, PythonsOutputOutlivesItsBeingEnded) {
  submit("-l a -- python3 -c 'import os; print(\"kept\"); os.kill(os.getpid(), 15)'");
  submit("-l b -- printenv PYTHONUNBUFFERED", "PYTHONUNBUFFERED= hold npu");
  EXPECT_THAT(run("hold logs -f a").out, HasSubstr("kept\n"));
  EXPECT_THAT(run("hold logs -f b"), Prints("\n"));
}

TEST_F(BadDay, AWaitForItselfIsRefused) {
  for (const std::string wait : {"hold wait", "hold logs -f"}) {
    EXPECT_THAT(run("hold npu -- sh -c '" + wait + " $(hold npu --detach -l step -- true)'"),
                Exits(2, {"would wait for itself"}));
  }
  EXPECT_THAT(run("hold npu -- sh -c 'hold npu --detach -l x -- true; hold gpu --detach -l y "
                  "--after x -- true; hold wait y'"),
              Exits(2, {"'x' cannot start"}));
  submit("-l own -- hold wait own");
  EXPECT_THAT(run("hold wait own"), Exits(2, {"1 failed"}));
}

TEST_F(BadDay, AWaitForAJobOnAnotherMemberIsNoSelfWait) {
  pool(2);
  EXPECT_THAT(run("hold gpu -- sh -c 'hold wait $(hold gpu --detach -- sleep 0.6)'"), Exits(0));
  EXPECT_THAT(run("hold gpu -- sh -c 'hold wait $(hold gpu --detach --count 2 -- true)'"),
              Exits(2));
}

TEST_F(BadDay, NotificationsThatHangAreBounded) {
  run("seq 60 >list; touch gate");
  Child& gate = start("flock -o gate job gate stay");
  await_start("gate");
  submit("-l s --notify 'echo >>told; flock gate true' --each list -- false {}");
  await_pause("commands of --notify");
  EXPECT_LE(lines_of(read("told")).size(), 21U);
  finish("gate");
  gate.wait();
  EXPECT_THAT(run("hold wait s"), Exits(1, {"60 failed"}));
  EXPECT_EQ(lines_of(read("told")).size(), 60U);
}

TEST_F(BadDay, RootCancelsAnotherAccountsSweepWhole) {
  NEEDS_ACCOUNTS();
  run("install -d -o 61001 alice; seq 50 >list");
  const std::string alice = "HOME=$BOX/alice " + as(kAlice) + "hold";
  for (const std::string name : {"lr", "'l?'"}) {
    write("journal", "");
    run("chmod 666 journal");
    submit("-l lr --each list -- job {} stay", alice + " npu");
    await_start("1");
    EXPECT_THAT(run(as(kBob) + "hold cancel " + name), Exits(2));
    EXPECT_THAT(run("hold cancel " + name).out, HasSubstr("cancelled the sweep 'lr'"));
    EXPECT_THAT(run(alice + " wait lr"), Exits(143, {"50 cancelled"}));
    EXPECT_THAT(starts(), ElementsAre("1"));
  }
}

}  // namespace
}  // namespace hold::test
