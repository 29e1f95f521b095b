#include "base/text.hpp"
#include "support/box.hpp"
#include "support/pty.hpp"

namespace hold::test {
namespace {

class Terminal : public Box {
 protected:
  Terminal() {
    env["TERM"] = "vt100";

    env["HISTFILE"] = "/dev/null";
  }
  void open_shell() {
    start("PS1='ready> ' bash --norc --noediting -i" + pty.redirections());
    pty.await_showing("ready> ");
  }
  // A payload that writes each signal it gets to the journal.
  Child& start_counter() {
    write("counter",
          "for s in INT USR1 WINCH; do trap \"echo $s >>journal\" $s; done\n"
          "echo start counter >>journal; mkfifo never; while :; do read -rt 0.01 <>never; done");
    Child& hold = start("hold npu -- bash counter" + pty.redirections());
    await_start("counter");
    await("the guardian to leave the terminal",
          [&] { return getsid(guardian_of(hold)) != getsid(hold.pid()); });
    return hold;
  }
  void await_line(const std::string& line) {
    await(line, [&] { return has(read("journal"), line); });
  }

  Pty pty;
};

TEST_F(Terminal, APasswordPromptWorks) {
  open_shell();
  pty.type("hold npu -- bash -c 'read -rsp \"Pass\"\"word: \" p </dev/tty; echo \"<$p>\"'\n");
  pty.await_showing("Password: ");
  EXPECT_FALSE(pty.echoes());
  pty.type("secret\n");
  EXPECT_EQ(pty.await_showing("<secret>"), "<secret>");
}

// With `hold` stopped, a second delivery cannot merge with the first. USR1 comes after any relay.
TEST_F(Terminal, CtrlCArrivesOnce) {
  Child& hold = start_counter();
  stop(hold.pid());
  pty.type("\x03");
  await_line("INT");
  pty.resize(30, 100);
  await_line("WINCH");
  hold.signal(SIGCONT);
  await("its relays", [&] {
    return has(contents("/proc/" + std::to_string(hold.pid()) + "/status"),
               "ShdPnd:\t0000000000000000");
  });
  hold.signal(SIGUSR1);
  await_line("USR1");
  EXPECT_THAT(journal(), ElementsAre("start counter", "INT", "WINCH", "USR1"));
}

TEST_F(Terminal, KillIntArrivesOnce) {
  Child& hold = start_counter();
  hold.signal(SIGINT);
  await_line("INT");
  hold.signal(SIGUSR1);
  await_line("USR1");
  EXPECT_THAT(journal(), ElementsAre("start counter", "INT", "USR1"));
}

TEST_F(Terminal, CtrlCStopsAShellsLoop) {
  Child& loop =
      start("bash -c 'for n in 1 2; do hold npu -l $n -- job $n stay; done'" + pty.redirections());
  await_start("1");
  pty.type("\x03");
  EXPECT_EQ(loop.wait().signal, SIGINT);
  EXPECT_THAT(outcomes(), ElementsAre("1 cancelled"));
}

TEST_F(Terminal, CtrlZAndFgStopAndResumeAHolder) {
  open_shell();
  pty.type("hold npu -l a -- sh -c 'job a; read line; echo \"<$line>\"'\n");
  await_line("end a");
  pty.type("\x1a");
  pty.await_showing("Stopped");
  pty.await_showing("ready> ");
  EXPECT_THAT(run("hold npu -n -- true"), Exits(75, {"stopped"}));
  pty.type("fg\nback\necho code $?\n");
  pty.await_showing("<back>");
  pty.await_showing("code 0");
}

TEST_F(Terminal, ACommandThatStopsItselfGivesTheTerminalBack) {
  open_shell();
  pty.type("hold npu -- sh -c 'kill -TSTP $$; echo \"<$0>\"' back\n");
  pty.await_showing("Stopped");
  pty.type("fg; echo code $?\n");
  pty.await_showing("<back>");
  pty.await_showing("code 0");
}

TEST_F(Terminal, CtrlZOfAWaiterStallsNobody) {
  holder("a");
  open_shell();
  pty.type("hold npu -l b -- job b\n");
  pty.await_showing("waiting for npu");
  Child& next = brief_waiter("c");
  pty.type("\x1a");
  pty.await_showing("Stopped");
  finish("a");
  EXPECT_THAT(next.wait(), Exits(0));
  pty.type("fg\n");
  await_start("b");
  EXPECT_THAT(starts(), ElementsAre("a", "c", "b"));
}

TEST_F(Terminal, ABackgroundHoldThatReadsIsStoppedUntilFg) {
  open_shell();
  pty.type("set -b; hold npu -- sh -c 'read line; echo \"<$line>\"' &\n");
  pty.await_showing("Stopped");
  pty.type("fg\nlater\n");
  pty.await_showing("<later>");
}

// The guardian has seen the command stopped, and is halted just before it looks at `hold`.
TEST_F(Terminal, AQuickFgIsNotUndoneByTheStopBeforeIt) {
  if (!is_root()) GTEST_SKIP() << "only root may attach to any process";
  open_shell();
  write("reader", "echo $PPID >guardian; job a stay; read line; echo \"<$line>\"");
  pty.type("set -b; hold npu -- sh reader & echo $! >hold\n");
  await_start("a");
  const pid_t guardian = std::stoi(read("guardian"));
  await("the pid of hold", [&] { return read("hold").ends_with('\n'); });
  const pid_t hold = std::stoi(read("hold"));
  Child& tracer = start(concat("strace -p ", guardian, " -P /proc/", hold,
                               "/stat -e inject=openat:signal=STOP:when=1"));
  tracer.await_saying("attached");
  finish("a");
  pty.await_showing("Stopped");
  tracer.await_saying("stopped by SIGSTOP");
  pty.type("fg; echo code $?\n");
  await("hold to continue", [&] { return state_of(hold) != 'T'; });
  kill(guardian, SIGCONT);
  await("the guardian to sleep again", [&] { return state_of(guardian) == 'S'; });
  pty.type("later\n");
  pty.await_showing("<later>");
  pty.await_showing("code 0");
}

TEST_F(Terminal, APagerGetsTheKeyboard) {
  open_shell();
  pty.type("hold npu -- seq 1000000 | LESSHISTFILE=- less; echo codes ${PIPESTATUS[*]}\n");
  pty.await_showing("\n23");
  pty.type(" ");
  pty.await_showing("\n46");
  pty.type("q");
  pty.await_showing("codes 141 0");
  EXPECT_THAT(leftovers(), IsEmpty());
}

TEST_F(Terminal, AKilledCommandsModesAreUndoneAndAFinishedOnesStay) {
  open_shell();
  pty.type("hold npu -- sh -c 'stty -echo; kill -9 $$'; echo code $?\n");
  pty.await_showing("code 137");
  EXPECT_TRUE(pty.echoes());
  pty.type("hold npu -- stty -echo; echo code $?\n");
  pty.await_showing("code 0");
  EXPECT_FALSE(pty.echoes());
}

TEST_F(Terminal, AHangUpEndsAHoldUnlessItIsUnderNohup) {
  open_shell();
  pty.type("WITNESS=gpu nohup hold gpu -- job calm stay & hold npu -- job a stay\n");
  await_start("calm");
  await_start("a");
  pty.hang_up();
  EXPECT_THAT(run("hold npu -- job b"), Exits(0));
  finish("calm");
  await_line("end calm");
}

using Transparent = Box;

TEST_F(Transparent, SignalsAreIgnoredAndBlockedAsWithoutHold) {
  const std::string setup = "env --ignore-signal=HUP,PIPE,CHLD,URG --block-signal=USR1 ";
  const std::string look = "grep -E '^Sig(Blk|Ign|Cgt|Pnd)' /proc/self/status";
  const std::string direct = run(setup + look).out;
  EXPECT_THAT(run(setup + "hold npu -- " + look), Prints(direct));
  holder("a");
  waiter("b");
  Child& late = start(setup + "hold npu -l late -- " + look);
  await_ticket("late");
  finish("a");
  finish("b");
  EXPECT_EQ(late.wait().out, direct);
}

TEST_F(Transparent, TheProcessGroupUmaskAndDirectoryAreTheCallers) {
  const std::string look = "sh -c 'umask; pwd; ps -o pgid=,sid= $$'";
  EXPECT_THAT(run("umask 027; cd home; diff <(" + look + ") <(hold npu -- " + look + ")"),
              Prints(""));
}

TEST_F(Transparent, DescriptorsAreInheritedAndOursStayOutOfTheWay) {
  EXPECT_THAT(run("hold npu -- bash -c 'echo a >&3; echo b >&50; cat <&7' 3>&1 50>&1 7<<<c"),
              Prints("a\nb\nc\n"));
  EXPECT_THAT(run("hold npu -- sh -c 'ls -v /proc/$$/fd' <&-"), Prints("1\n2\n50\n51\n"));
}

TEST_F(Transparent, TimeoutEndsAHolderAndAWaiter) {
  holder("a", "timeout 600 hold npu").signal(SIGALRM);
  holder("b");
  EXPECT_THAT(run("timeout 0.1 hold npu -- job c"), Exits(124));
  EXPECT_EQ(outcomes().at(0), "a cancelled");
  EXPECT_EQ(tickets().size(), 1U);
}

}  // namespace
}  // namespace hold::test
