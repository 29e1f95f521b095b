#include "support/lab.hpp"

namespace hold::test {
namespace {

using Preemptible = Lab;

TEST_F(Preemptible, ItYieldsQueuesAgainAndEachRunHasARecord) {
  Child& filler = holder("filler", "hold npu --preemptible -n");
  EXPECT_EQ(row_of("filler", "npu")["preemptible"], true);
  for (int run_number = 2; run_number <= 3; ++run_number) {
    holder("job" + std::to_string(run_number), "hold npu -n");
    filler.await_saying("held by 'job" + std::to_string(run_number));
    finish("job" + std::to_string(run_number));
    await_start("filler", run_number);
  }
  finish("filler");
  EXPECT_THAT(filler.wait(), Exits(0, {"preempted by 'job2'", "queueing again"}));
  EXPECT_THAT(outcomes(), ElementsAre("filler preempted", "job2 ok", "filler preempted", "job3 ok",
                                      "filler ok"));
  EXPECT_EQ(history().back()["attempt"], 3);
  EXPECT_THAT(read("journal"), Not(HasSubstr("overlap")));
}

TEST_F(Preemptible, OneThatSavesItsWorkAndExitsZeroRunsAgainAndKeepsItsPlace) {
  start(
      "hold npu --preemptible -l first -- sh -c 'test -e saved && exit; trap \"touch saved; exit "
      "0\" TERM; touch up; sleep 600 & wait'");
  await_file("up");
  brief_waiter("second", "hold npu --preemptible").await_saying("held by 'first'");
  holder("job");
  await("both to wait", [&] { return in_line("npu") == Lines{"first", "second"}; });
  finish("job");
  await_empty_queues();
  EXPECT_THAT(outcomes(), ElementsAre("first preempted", "job ok", "first ok", "second ok"));
}

TEST_F(Preemptible, OnlyAsManyYieldAsAreNeededTheYoungestFirst) {
  fair_pool(4);
  for (const char* name : {"p1", "p2", "p3"}) holder(name, "hold gpu --preemptible");
  holder("free", "hold gpu");
  holder("one", "hold gpu");
  EXPECT_EQ(last_record("gpu")["label"], "p3");
  waiting("cannot", "hold gpu --count 3");
  EXPECT_EQ(history("fleet/gpu-queue").size(), 1U);
  finish("one");
  await_start("cannot");
  EXPECT_EQ(history("fleet/gpu-queue").size(), 4U);
  EXPECT_THAT(read("journal"), Not(HasSubstr("overlap")));
}

TEST_F(Preemptible, ItTakesNoMemberThatSomebodyWaitsFor) {
  pool(3);
  holder("a", "hold gpu --member 0");
  waiting("head", "hold gpu --member 0 --member 1");
  holder("p1", "hold gpu --preemptible");
  EXPECT_EQ(row_of("p1")["members"], Json({"2"}));
  EXPECT_THAT(run("hold gpu --preemptible -n -- job never"), Exits(75));
}

TEST_F(Preemptible, ItYieldsBothDevicesToAScriptOnOne) {
  env.erase("WITNESS");
  holder("filler", "hold gpu,npu --preemptible");
  EXPECT_THAT(run(script("script") + "job script"), Exits(0));
  await_start("filler", 2);
  EXPECT_THAT(read("journal"), Not(HasSubstr("overlap")));
}

TEST_F(Preemptible, ACancelInItsGraceEndsItForGood) {
  Child& filler = start(
      "hold npu --preemptible --grace 1h -l filler -- sh -c 'trap \"touch asked\" TERM; touch up; "
      "until test -e go; do sleep 0.01; done'");
  await_file("up");
  brief_waiter("job");
  await_file("asked");
  run("hold cancel filler & until grep -q cancelled= fleet/npu-queue/*.filler; do :; done; touch "
      "go; wait");
  EXPECT_THAT(filler.wait(), Exits(143));
  await_empty_queues();
  EXPECT_EQ(history().size(), 2U);
}

TEST_F(Preemptible, ItGivesWayToItsOwnAccountAtMaxMembersAndIsRefusedInsideAHold) {
  pool(3, "max_members = 1");
  holder("filler", "hold gpu --preemptible");
  EXPECT_THAT(run("hold gpu --preemptible -n -- job never"), Exits(75, {"max_members"}));
  holder("job", "hold gpu");
  await("its end", [&] { return last_record("gpu")["outcome"] == "preempted"; });
  EXPECT_THAT(run("hold npu -- hold gpu --preemptible -- job never"),
              Exits(2, {"inside another hold"}));
}

}  // namespace
}  // namespace hold::test
