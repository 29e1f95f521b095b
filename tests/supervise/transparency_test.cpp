#include <csignal>

#include "support/box.hpp"

namespace hold::test {
namespace {

class Transparency : public Box {
 protected:
  // What the command prints, leaves in `log` and returns. A pipe is read until all have closed it.
  std::string result_of(const std::string& command) {
    return run("rm -f log; { " + command + "; echo code $?; } 2>&1 | sort; zcat -f log").out;
  }
  void expect_the_same_under_hold(const std::string& command, const std::string& piece) {
    const std::string bare = result_of(command);
    EXPECT_THAT(bare, HasSubstr(piece));
    EXPECT_EQ(result_of("hold npu -- " + command), bare);
  }
};

TEST_F(Transparency, TheLastLinesThroughTeeOrACompressorArrive) {
  write("tee.sh", "exec > >(sleep 0.2; tee log) 2>&1; echo FATAL; exit 1");
  expect_the_same_under_hold("bash tee.sh", "FATAL\ncode 1\nFATAL\n");
  write("gzip.sh", "seq 3 > >(cat | { sleep 0.2; gzip; } >log)");
  expect_the_same_under_hold("bash gzip.sh", "code 0\n1\n2\n3\n");
}

TEST_F(Transparency, TheyAlsoArriveWhenTheCommandIsEnded) {
  write("tee.sh", "exec > >(tee log); trap 'echo last; exit' TERM; job a stay >/dev/null & wait");
  Child& hold = start("hold npu -l a -- bash tee.sh");
  await_start("a");
  hold.signal(SIGTERM);
  EXPECT_EQ(hold.wait().out, "last\n");
  EXPECT_EQ(read("log"), "last\n");
}

TEST_F(Transparency, PythonsHelpersEndByThemselves) {
  write("work.py", R"py(
import multiprocessing as mp
if __name__ == "__main__":
    for method in "fork", "spawn", "forkserver":
        with mp.get_context(method).Pool(1) as pool:
            print(method, pool.map(abs, [-1, -2]))
)py");
  expect_the_same_under_hold("python3 work.py", "forkserver [1, 2]");
}

TEST_F(Transparency, MakesJobserverPassesThrough) {
  write("Makefile",
        "all:\n\t+@$(HOLD) $(MAKE) -s one two\none:\n\t@echo met >pipe\n"
        "two:\n\t@cat pipe\n");
  run("mkfifo pipe");  // each waits for the other, so they need two job slots
  EXPECT_THAT(run("make -s -j2 HOLD='hold npu --'"), Prints("met\n"));
}

TEST_F(Transparency, CtestSeesACrashWithReraise) {
  write("crash", "ulimit -c 0; kill -SEGV $$");
  write("CTestTestfile.cmake",
        "add_test(bare sh crash)\nadd_test(held hold npu --reraise -- sh crash)\n"
        "add_test(passes hold npu -- true)");
  const std::string verdicts =
      "ctest | sed -nE 's/.* Test +#.: (\\w+) [.* ]+(.*\\S) +\\S+ sec/\\1 \\2/p'";
  EXPECT_EQ(run(verdicts).out,
            "bare Exception: SegFault\nheld Exception: SegFault\npasses Passed\n");
}

TEST_F(Transparency, ACrashIsNamedAndRecorded) {
  const Output output = run("ulimit -c 0; hold npu --quiet -- sh -c 'kill -SEGV $$'");
  EXPECT_THAT(output, Exits(139, {"killed by SIGSEGV"}));
  EXPECT_EQ(lines_of(output.err).size(), 1U);
  EXPECT_EQ(start("hold npu --reraise -- sh -c 'kill -USR1 $$'").wait().signal, SIGUSR1);
  EXPECT_EQ(run("hold npu -- sh -c 'kill -PIPE $$'").err, "");  // as from a shell
  EXPECT_EQ(run("hold npu -- sh -c 'exit 139'").err, "");
  std::vector<Json> signals;
  for (const Json& record : history()) signals.push_back(record.at("signal"));
  EXPECT_THAT(signals, ElementsAre("SEGV", "USR1", "PIPE", nullptr));
  EXPECT_THAT(run("hold --version").out, HasSubstr(history()[0]["version"].get<std::string>()));
}

TEST_F(Transparency, SettlingEndsWithTheLastProcessOrAtItsLimit) {
  EXPECT_THAT(run("hold npu --settle 1h -- true"), Prints(""));
  EXPECT_THAT(run("hold npu --settle 1h -- sh -c '(sleep 0.1; echo late) &'"), Prints("late\n"));
  EXPECT_THAT(run("hold npu --settle 10ms -- sh -c 'sleep 600 &'"), Exits(0, {"left running"}));
  EXPECT_THAT(run("hold npu --settle 1h -t 300ms -- sh -c 'sleep 600 &'"), Exits(0, {"sleep"}));
}

// A launcher that passes TERM on to its worker. Each notes every TERM, and goes on for long enough
// to get a second.
class OneTerm : public Box {
 protected:
  OneTerm() {
    write("launcher.py", R"py(
import os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
worker = os.fork() if sys.argv[1] != "alone" else None
def note(text):
    with open("journal", "a") as journal:
        journal.write(text + "\n")
name = "worker" if worker == 0 else "launcher"
note("start " + name)
heard = signal.sigwaitinfo([signal.SIGTERM])
while heard:
    note("term " + name)
    if worker and sys.argv[1] == "passes":
        os.kill(worker, signal.SIGTERM)
    heard = signal.sigtimedwait([signal.SIGTERM], 0.3)
if worker and sys.argv[1] != "leaves":
    os.wait()
)py");
  }

  Child& launch(const std::string& hold, const std::string& manner) {
    write("journal", "");
    Child& child = start(hold + " -- python3 launcher.py " + manner);
    await_start("launcher");
    if (manner != "alone") await_start("worker");
    return child;
  }
  Lines terms() const {
    Lines heard = journal();
    std::erase_if(heard, [](const std::string& line) { return !line.starts_with("term"); });
    return heard;
  }
  const Lines each_once{"term launcher", "term worker"};
};

TEST_F(OneTerm, AWorkerHearsItFromItsLauncherAlone) {
  Child& cancelled = launch("hold npu -l a", "passes");
  run("hold cancel a");
  cancelled.wait();
  EXPECT_EQ(terms(), each_once);
  launch("hold npu -t 1s", "passes").wait();
  EXPECT_EQ(terms(), each_once);
  launch("hold-keeper npu --linger 0", "passes");
  holder("b");
  EXPECT_EQ(terms(), each_once);
}

TEST_F(OneTerm, OtherwiseWhenTheLauncherHasGoneOrAtHalfTheGrace) {
  for (const auto& [grace, manner] : {std::pair{"1h", "leaves"}, {"2s", "waits"}}) {
    Child& hold = launch(std::string("hold npu --grace ") + grace, manner);
    hold.signal(SIGTERM);
    EXPECT_THAT(hold.wait().err, Not(HasSubstr("killing")));
    EXPECT_EQ(terms(), each_once) << manner;
  }
}

TEST_F(OneTerm, OneSentToTheGroupIsNotRepeated) {
  for (const char* hold : {"hold npu", "hold gpu -- hold npu"}) {
    Child& child = launch(hold, "alone");
    kill(-child.pid(), SIGTERM);
    child.wait();
    EXPECT_THAT(terms(), ElementsAre("term launcher")) << hold;
  }
  EXPECT_EQ(history().back()["outcome"], "cancelled");
}

TEST_F(OneTerm, NorDoesWithParentRepeatItToTheCaller) {
  write("caller",
        "trap 'echo term caller >>journal' TERM\n"
        "hold npu --with-parent -- python3 launcher.py alone & wait; wait; touch done");
  Child& leader = start("sh -c 'sh caller; :'");
  await_start("launcher");
  kill(-leader.pid(), SIGTERM);
  await_file("done");
  EXPECT_THAT(terms(), testing::UnorderedElementsAre("term caller", "term launcher"));
}

TEST_F(OneTerm, NorIsOneSentToBothHalvesOfHold) {
  Child& hold = launch("hold npu", "alone");
  kill(guardian_of(hold), SIGTERM);
  await("the first", [&] { return !terms().empty(); });
  hold.signal(SIGTERM);
  hold.wait();
  EXPECT_THAT(terms(), ElementsAre("term launcher"));
}

TEST_F(Transparency, ATeeLastsForAllOfTheGrace) {
  write("save", "trap 'sleep 2.2; echo saved; exit' TERM; job a stay >/dev/null & wait");
  Child& hold = start("hold npu --grace 4s -- sh -c 'sh save | tee log'");
  await_start("a");
  hold.signal(SIGTERM);
  EXPECT_EQ(hold.wait().out, "saved\n");
}

}  // namespace
}  // namespace hold::test
