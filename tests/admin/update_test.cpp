#include "support/lab.hpp"

// Changing, pausing and throttling work that is queued.
namespace hold::test {
namespace {

class Updating : public Lab {
 protected:
  // Its jobs are NAME1, NAME2 and so on, and each stays until it is told to finish.
  void sweep(const std::string& name, int jobs, const std::string& hold) {
    ASSERT_THAT(run("seq " + std::to_string(jobs) + " | " + hold + " --detach -l " + name +
                    " --each - -- job " + name + "{} stay"),
                Exits(0));
  }
  std::string alice() {
    run("install -d -o 61001 alice");
    return "env HOME=$BOX/alice " + as(kAlice);
  }
  // Runs a command that changes a job, and stops it just before it stores the change. It opens the
  // job's description twice: once to find the job, and once at that moment.
  Child& stopped_before_storing(const std::string& job_id, const std::string& command) {
    Child& child = start("strace -P $BOX/home/.local/state/hold/jobs/" + job_id +
                         "/description -e inject=openat:signal=STOP:when=2 " + command);
    child.await_saying("stopped by SIGSTOP");
    return child;
  }
  void await_waiters(std::size_t count) {
    await("the waiters", [&] { return in_line("gpu").size() == count; });
  }
};

TEST_F(Updating, ACountAndALimitChangeInPlaceAndAreRecorded) {
  pool(3);
  holder("a", "hold gpu --count 2");
  Child& wide = start("hold gpu -l wide --count 3 -- sh -c 'echo $HOLD_MEMBERS; sleep 60'");
  wide.await_saying("waiting for");
  waiting("behind", "hold gpu");
  EXPECT_THAT(run("hold update wide -t 1h").out, HasSubstr("now has a time limit of 1h"));
  EXPECT_THAT(in_line("gpu"), ElementsAre("wide", "behind"));
  EXPECT_THAT(run("hold update wide -t 60m"), Exits(2, {"nothing is changed"}));
  EXPECT_THAT(run("hold update wide --count 4"), Exits(2, {"only 3 of the cards"}));
  EXPECT_THAT(run("hold update wide --max-running 2"), Exits(2, {"not a sweep"}));
  EXPECT_THAT(run("hold update wide --count 1 -t 200ms --reason deadline"), Exits(0));
  const Output output = wide.wait();
  EXPECT_THAT(output, Exits(124, {"changed by root: deadline"}));
  EXPECT_EQ(output.out, "2\n");
  EXPECT_THAT(run("hold history --actions").out, AllOf(HasSubstr("1 card"), HasSubstr("by root")));
  for (const char* command :
       {"hold update behind", "hold update nobody -t 1h", "hold update a --count 1"})
    EXPECT_THAT(run(command), Exits(2)) << command;
}

TEST_F(Updating, UnderFairOrderAJobThatGrowsIsPlacedByItsNewSize) {
  fair_pool(1);
  holder("a", "hold gpu -t 1h --lane a");
  waiting("small", "hold gpu -t 1m --lane b");
  waiting("middle", "hold gpu -t 2h --lane c");
  EXPECT_THAT(run("hold update small -t 10h").out, HasSubstr("moved it back"));
  EXPECT_THAT(in_line("gpu"), ElementsAre("middle", "small"));
  waiting("later", "hold gpu -t 20h --lane b");
  EXPECT_THAT(run("hold update small -t 1s && hold update small -t 1m"), Exits(0));
  EXPECT_THAT(in_line("gpu"), ElementsAre("small", "middle", "later"));
  EXPECT_THAT(run("hold update later --first"), Exits(0));
  waiting("newcomer", "hold gpu -t 1s --lane d");
  EXPECT_EQ(in_line("gpu")[0], "later");
}

TEST_F(Updating, FirstCostsNoOtherAccountItsPlaceUnlessRootSaysSo) {
  NEEDS_ACCOUNTS();
  pool(1);
  holder("running", "hold gpu");
  waiting("a1", as(kAlice) + "hold gpu");
  waiting("b1", as(kBob) + "hold gpu");
  waiting("a2", as(kAlice) + "hold gpu");
  waiting("a3", as(kAlice) + "hold gpu");
  EXPECT_THAT(run(as(kBob) + "hold update a3 --first"), Exits(2, {"only its owner or root"}));
  EXPECT_THAT(run(as(kBob) + "hold update b1 --first"), Exits(2, {"nothing is changed"}));
  const pid_t first = row_of("a1")["pid"];
  stop(first);
  EXPECT_THAT(run(as(kAlice) + "hold update a3 --first"), Exits(2, {"is stopped"}));
  EXPECT_THAT(in_line("gpu"), ElementsAre("a1", "b1", "a2", "a3"));
  kill(first, SIGCONT);
  EXPECT_THAT(run(as(kAlice) + "hold update a3 --first"), Exits(0));
  EXPECT_THAT(in_line("gpu"), ElementsAre("a3", "b1", "a1", "a2"));
  EXPECT_THAT(run("hold update a2 --first"), Exits(0));
  for (const char* name : {"running", "a2", "a3", "b1", "a1"}) await_start(name), finish(name);
  EXPECT_THAT(starts(), ElementsAre("running", "a2", "a3", "b1", "a1"));
}

TEST_F(Updating, ASmallJobsPlaceCannotBeHandedToALargeOne) {
  NEEDS_ACCOUNTS();
  pool(1);
  holder("running", "hold gpu -t 1h");
  waiting("small", as(kAlice) + "hold gpu -t 1m");
  waiting("bobs", as(kBob) + "hold gpu -t 1h");
  waiting("large", as(kAlice) + "hold gpu -t 9h");
  EXPECT_THAT(run(as(kAlice) + "hold update large --first").out, HasSubstr("moved back behind it"));
  EXPECT_THAT(in_line("gpu"), ElementsAre("bobs", "large", "small"));
}

TEST_F(Updating, AFalseLimitDoesNotPay) {
  NEEDS_ACCOUNTS();
  fair_pool(1, "backfill = false");
  holder("running", "hold gpu -t 1h");
  waiting("honest", as(kBob) + "hold gpu -t 9h");
  waiting("liar", as(kAlice) + "hold gpu -t 10m");
  finish("running");
  await_start("liar");
  EXPECT_THAT(run(as(kAlice) + "hold extend liar 10m"), Exits(0));
  for (const char* command :
       {"hold extend liar 1m", "hold extend liar none", "hold update liar -t 9h"})
    EXPECT_THAT(run(as(kAlice) + command), Exits(2, {"went ahead of 'honest'"})) << command;
  EXPECT_THAT(run("hold extend liar 1h"), Exits(0));
  run("hold cancel honest");
  EXPECT_THAT(run(as(kAlice) + "hold extend liar 5h"), Exits(0));
}

TEST_F(Updating, RootGivesARunningJobALimitThatItsOwnerCannotLift) {
  NEEDS_ACCOUNTS();
  Child& notebook = holder("notebook", as(kAlice) + "hold npu");
  EXPECT_THAT(run("hold update notebook -t 1h"), Exits(0));
  EXPECT_NEAR(row_of("notebook", "npu")["left_s"], 3600, 30);
  for (const char* command :
       {"hold extend notebook 1h", "hold update notebook -t none", "hold update notebook -t 2h"})
    EXPECT_THAT(run(as(kAlice) + command), Exits(2, {"only root"})) << command;
  EXPECT_THAT(run("hold update notebook -t 1ms").out, HasSubstr(" left"));
  EXPECT_THAT(notebook.wait(), Exits(124));
}

TEST_F(Updating, APausedJobIsPassedKeepsItsPlaceAndSaysWhyItWaited) {
  holder("a");
  Child& paused = brief_waiter("paused");
  waiter("b");
  brief_waiter("c");
  EXPECT_THAT(run("hold resume --job paused"), Exits(2, {"is not paused"}));
  EXPECT_THAT(run("hold pause --job a"), Exits(2, {"a running job cannot be paused"}));
  EXPECT_THAT(run("hold pause --job paused"), Exits(0));
  EXPECT_THAT(run("hold pause --job paused"), Exits(2, {"paused already"}));
  finish("a");
  await_start("b");
  EXPECT_THAT(run("hold status").out, HasSubstr("paused by root"));
  EXPECT_THAT(run("hold resume --job paused"), Exits(0));
  finish("b");
  paused.wait();
  await_empty_queues();
  EXPECT_THAT(starts(), ElementsAre("a", "b", "paused", "c"));
  const Json record = history()[2];
  double sum = 0;
  for (const Json& seconds : record["waited_for"]) sum += seconds.get<double>();
  EXPECT_GT(record["waited_for"]["job_paused"], 0);
  EXPECT_GT(record["waited_for"]["busy"], 0);
  EXPECT_LE(sum, record["wait_s"].get<double>() + 0.01);
}

TEST_F(Updating, ASweepIsThrottledPausedAndCancelledAroundItsRunningJobs) {
  pool(4);
  sweep("s", 20, "hold gpu --max-running 2");
  await_start("s2");
  await_waiters(4);
  EXPECT_THAT(run("hold gpu -n -- job other"), Exits(0));
  finish("s1");
  await_start("s3");
  EXPECT_THAT(run("hold update s --max-running 3"), Exits(0));
  await_start("s4");
  EXPECT_THAT(run("hold pause --job s").out, HasSubstr("running jobs continue"));
  finish("s2");
  run("hold wait " + history("fleet/gpu-queue")[1]["id"].get<std::string>());
  EXPECT_THAT(run("hold update s -t 7h"), Exits(0));
  EXPECT_THAT(run("hold status").out, HasSubstr("paused: requested by root"));
  EXPECT_EQ(starts().size(), 5U);
  EXPECT_THAT(run("hold resume --job s"), Exits(0));
  await_start("s5");
  EXPECT_THAT(run("hold status --json").out, HasSubstr("\"limit_s\":25200"));
  EXPECT_THAT(run("hold cancel s --waiting"), Exits(0));
  EXPECT_THAT(run("hold cancel s --waiting"), Exits(2, {"is waiting"}));
  EXPECT_THAT(run("hold update s -t 1ms"), Exits(2, {"name that job's id"}));
  for (const char* name : {"s3", "s4", "s5"}) finish(name);
  EXPECT_THAT(run("hold wait s"), Exits(75, {"5 done, 15 cancelled"}));
}

TEST_F(Updating, RootSteersAnotherAccountsWholeSweep) {
  NEEDS_ACCOUNTS();
  pool(1);
  sweep("s", 12, alice() + "hold gpu");
  await_start("s1");
  await_waiters(4);
  EXPECT_THAT(run("hold status").out, HasSubstr("7 more jobs to come"));
  EXPECT_THAT(run("hold metrics").out,
              HasSubstr("hold_jobs_without_ticket{device=\"gpu\",user=\"61001\"} 7"));
  EXPECT_THAT(run("hold pause --job s && hold update s --max-running 3 -t 1h"), Exits(0));
  EXPECT_THAT(run("hold update s --max-running 3"), Exits(2, {"nothing is changed"}));
  for (const char* command : {"resume --job s", "update s --max-running none", "update s -t 2h"})
    EXPECT_THAT(run(alice() + "hold " + command), Exits(2, {"only root"})) << command;
  finish("s1");
  EXPECT_THAT(run("hold gpu -w 20 -- job roots"), Exits(0));
  EXPECT_THAT(run("hold resume --job s"), Exits(0));
  await_start("s2");
  EXPECT_THAT(run("hold cancel s --waiting"), Exits(0));
  finish("s2");
  EXPECT_THAT(run(alice() + "hold wait s"), Exits(75, {"2 done, 10 cancelled"}));
}

TEST_F(Updating, AJobThatWaitsForAnotherIsChangedInItsJournal) {
  pool(2);
  run("hold npu --detach -l first -- job first stay; hold gpu --detach -l next --after first -- "
      "printenv HOLD_MEMBERS");
  EXPECT_THAT(run("hold update next --count 3"), Exits(2));
  EXPECT_THAT(run("hold update next --count 2"), Exits(0));
  EXPECT_THAT(run("hold update next --count 2"), Exits(2, {"nothing is changed"}));
  await_start("first");
  finish("first");
  EXPECT_THAT(run("hold logs -f next"), Prints("0,1\n"));
}

TEST_F(Updating, AJobThatEndsWhileItIsBeingPausedIsNotPausedInItsRerun) {
  run("hold npu --detach -l first -- job first stay");
  const std::string id = lines_of(run("hold npu --detach -l b --after first -- job b").out).at(0);
  Child& pause = stopped_before_storing(id, "hold pause --job b");
  EXPECT_THAT(run("hold cancel b"), Exits(0));
  kill(-pause.pid(), SIGCONT);
  EXPECT_THAT(pause.wait(), Exits(2, {"has just started or ended"}));
  finish("first");
  EXPECT_THAT(run("hold rerun b && hold wait --return-after 20s b"), Exits(0));
}

TEST_F(Updating, AJobThatEndsWhileItIsBeingUpdatedKeepsItsLimitInItsRerun) {
  run("hold npu --detach -l first -- job first stay");
  const std::string id =
      lines_of(run("hold npu --detach -l b -t 1h --after first -- job b stay").out).at(0);
  Child& update = stopped_before_storing(id, "hold update b -t 2h");
  EXPECT_THAT(run("hold cancel b"), Exits(0));
  kill(-update.pid(), SIGCONT);
  EXPECT_THAT(update.wait(), Exits(2, {"has just started or ended"}));
  finish("first");
  EXPECT_THAT(run("hold rerun b"), Exits(0));
  await_start("b");
  EXPECT_EQ(row_of("b", "npu")["limit_s"], 3600);
}

TEST_F(Updating, ARerunSaysThatRootsPauseStillHolds) {
  NEEDS_ACCOUNTS();
  holder("first");
  run("hold npu --detach -l b -- job b");
  EXPECT_THAT(run("hold pause --job b && hold cancel b"), Exits(0));
  EXPECT_THAT(run("hold rerun b"), Exits(0, {"still paused by root", "hold resume --job"}));
  finish("first");
  EXPECT_THAT(run("hold resume --job b && hold wait b"), Exits(0));
}

TEST_F(Updating, PausedJobsOfASweepLeaveRoomForItsOthers) {
  pool(1);
  run("hold pause gpu");
  const Lines ids = lines_of(run("seq 7 | hold gpu --detach -l s --each - -- job s{}").out);
  await_waiters(4);
  EXPECT_THAT(run("hold update " + ids[1] + " --max-running 1"), Exits(2, {"name a whole sweep"}));
  EXPECT_THAT(run("hold pause --job s && hold resume --job " + ids[5] + " --job " + ids[6]),
              Exits(0));
  EXPECT_THAT(run("hold resume gpu; hold wait " + ids[5] + " " + ids[6]), Exits(0));
  EXPECT_THAT(run("hold resume --job s && hold wait s"), Exits(0));
  EXPECT_THAT(starts(), ElementsAre("s6", "s7", "s1", "s2", "s3", "s4", "s5"));
}

TEST_F(Updating, APatternReportsAndRecordsEachJobThatItHasChanged) {
  pool(2);
  holder("x0", "hold gpu --count 2");
  waiting("x1", "hold gpu --member 1");
  waiting("x2", "hold gpu");
  const Output output = run("hold update 'x[12]' --count all -t 1h; hold update 'x*' --count 2");
  EXPECT_THAT(output, Exits(2, {"only 1 of the cards"}));
  EXPECT_THAT(output.out, HasSubstr("'x2'"));
  EXPECT_EQ(row_of("x2")["count"], 2);
  EXPECT_THAT(run("hold cancel 'x*' --waiting"), Exits(0));
  EXPECT_THAT(run("hold history --actions").out, AllOf(HasSubstr(" x2 "), Not(HasSubstr(" x0 "))));
}

TEST_F(Updating, ALimitThatARunningJobWasGivenOutlastsItsPreemption) {
  holder("spare", "hold npu --preemptible");
  run("hold update spare -t 1h; hold npu -- true");
  await_start("spare", 2);
  EXPECT_EQ(row_of("spare", "npu")["limit_s"], 3600);
}

TEST_F(Updating, AJobIsEndedOnlyForABookingOfItsOwnCards) {
  fair_pool(2, "fair_delay = '1s'");
  start("hold gpu -l own --member 0 -p booker -t 1m --at 'tomorrow 23:00' -- true")
      .await_saying("booked");
  start("hold gpu -l other --member 1 -p booker -t 1m --at 'tomorrow 23:30' -- true")
      .await_saying("booked");
  Child& notebook = holder("notebook", "hold gpu --member 0");
  notebook.await_saying("for the booking 'own'");
  run("hold cancel own");
  notebook.await_saying("may keep running");
}

TEST_F(Updating, CancelTakesSeveralNamesAndTellsOfEach) {
  holder("a");
  Child& b = waiter("b");
  Child& c = waiter("c");
  EXPECT_THAT(run("hold cancel b nobody c"), Exits(2, {"'nobody'"}));
  EXPECT_THAT(b.wait(), Exits(75));
  EXPECT_THAT(c.wait(), Exits(75));
  EXPECT_THAT(run("hold cancel a --waiting"), Exits(2));
  EXPECT_TRUE(lives(pid_of("a")));
}

TEST_F(Updating, TheJobsOfASweepThatHaveNoTicketCountForWhoWaitsBehindThem) {
  fair_pool(1);
  holder("running", "hold gpu -t 10m");
  sweep("s", 60, "hold gpu -t 1m");
  await_waiters(4);
  Child& own = waiting("own", "hold gpu -t 1h");
  const Json row = row_of("own");
  EXPECT_EQ(row["jobs_without_ticket_ahead"], 56);
  EXPECT_NEAR(row["eta_s"], 70 * 60, 60);
  EXPECT_THAT(own.err(), HasSubstr("up to 56 more jobs"));
}

TEST_F(Updating, AWaiterBehindABackfilledSweepSaysLittle) {
  fair_pool(3);
  holder("long", "hold gpu -t 1h --lane x");
  Child& wide = waiting("wide", "hold gpu -t 1s --count 3 --lane y");
  EXPECT_THAT(
      run("seq 40 | hold gpu --detach -l s -t 1m --each - -- sh -c 'sleep 0.02' {} && hold wait s"),
      Exits(0));
  EXPECT_LT(lines_of(wide.err()).size(), 12U);
}

TEST_F(Updating, AJobWithoutALimitRunsUntilADistantBooking) {
  fair_pool(1, "fair_delay = '1s'\ngrace = '100ms'");
  Child& booking = start("hold gpu -l demo -p booker -t 1h --at " +
                         lines_of(run("date -d '+4 sec' -Is").out)[0] + " -- job demo");
  booking.await_saying("booked");
  Child& notebook = holder("notebook", "hold gpu");
  notebook.await_saying("will be ended at");
  EXPECT_THAT(notebook.wait(), Exits(124, {"for the booking 'demo'"}));
  EXPECT_THAT(booking.wait(), Exits(0));

  start("hold gpu -l later -p booker -t 1h --at 'tomorrow 23:59' -- true").await_saying("booked");
  Child& next = holder("next", "hold gpu");
  next.await_saying("will be ended at");
  EXPECT_THAT(run("hold extend next 1h"), Exits(2, {"ended for a booking"}));
  run("hold cancel later");
  next.await_saying("may keep running");
  EXPECT_TRUE(row_of("next")["left_s"].is_null());
}

TEST_F(Updating, HistoryReportAndMetricsAnswerByLaneAndLabel) {
  run("hold npu --lane ci -l '<b>' true; hold npu --lane ci true; hold npu --lane agents true");
  EXPECT_EQ(lines_of(run("hold history --lane ci --json").out).size(), 2U);
  const Json lanes = json("hold history --summary --by lane --json")["lanes"];
  EXPECT_EQ(lanes[1]["lane"], "ci");
  EXPECT_EQ(lanes[1]["holds"], 2);
  EXPECT_THAT(run("hold history --summary --by label --csv").out, HasSubstr("true-*,2,"));
  EXPECT_THAT(run("hold metrics").out,
              HasSubstr("hold_recent_lane_holds{device=\"npu\",lane=\"ci\"} 2"));
  EXPECT_THAT(run("hold report").out, AllOf(HasSubstr("<td>agents"), Not(HasSubstr("<b>"))));
  EXPECT_THAT(run("hold report --until 1h").out, Not(HasSubstr("agents")));
  EXPECT_THAT(run("hold history --by lane"), Exits(2, {"--summary"}));
}

}  // namespace
}  // namespace hold::test
