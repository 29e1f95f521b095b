#include <random>

#include "base/text.hpp"
#include "format/ticket.hpp"
#include "replay/replay.hpp"
#include "schedule/fair.hpp"
#include "schedule/forecast.hpp"
#include "support/property.hpp"

namespace hold::test {
namespace {

constexpr int kOrders = 1000;

class JobDice {
 public:
  JobDice() : engine_(*rc::gen::noShrink(rc::gen::resize(100, rc::gen::arbitrary<unsigned>()))) {}

  std::size_t below(std::size_t limit) { return engine_() % limit; }
  Duration hours(std::size_t most) { return 1h * (1 + below(most)); }

  Want job(std::size_t members) {
    Want job{.account = static_cast<Uid>(below(3)),
             .limit = hours(9),
             .grace = 1min * below(3),
             .backfills = true};
    for (std::size_t member = 0; member < members; ++member) {
      if (below(2) == 0) job.among.push_back(member);
    }
    if (below(3) > 0) job.among.clear();
    job.count = below(2) == 0 ? 1 : 1 + below(job.among.empty() ? members : job.among.size());
    return job;
  }

  PoolState pool() {
    PoolState pool{1 + below(8)};
    for (std::size_t member = 0; member < pool.members; ++member) {
      if (below(3) > 0) pool.running.push_back({static_cast<Uid>(below(3)), {member}, hours(9)});
    }
    return pool;
  }

  FairTicket arrival(WallTime time) {
    const Duration limit = hours(3);
    return {.account = static_cast<Uid>(below(3)),
            .count = 1 + below(2),
            .length = limit,
            .arrival = time};
  }

 private:
  std::minstd_rand engine_;
};

// With every hold running to its limit, which is the worst for a promise.
Forecast forecast_of(const PoolState& pool) {
  Forecast forecast(pool.members);
  for (const Running& hold : pool.running) forecast.add_running(hold, hold.ends_in);
  return forecast;
}

void join(std::vector<FairTicket>& queue, FairTicket ticket, FairRules rules) {
  ticket = stamp_fairly(ticket, queue, rules);
  queue.insert(std::ranges::upper_bound(queue, ticket.stamp, {}, &FairTicket::stamp), ticket);
}

TEST(Planning, ABackfilledJobNeverDelaysTheHead) {
  int passes = 0;
  check(
      [&] {
        JobDice dice;
        const PoolState pool = dice.pool();
        Want head = dice.job(pool.members);
        if (dice.below(2) == 0) head.max_members = head.count + dice.below(3);
        // One that its account's limit keeps back is no head.
        if (decide({Timetable(pool)}, head).waits_for(Wait::Reason::kAtLimit)) return;
        Forecast alone = forecast_of(pool);
        Forecast crowded = forecast_of(pool);
        for (Forecast* forecast : {&alone, &crowded}) forecast->add_waiter(head, head.length());
        for (int number = 0; number < 20; ++number) {
          Want job = dice.job(pool.members);
          if (dice.below(4) == 0) job.limit = kForever;
          job.max_members = head.max_members;
          crowded.add_waiter(job, job.length());
        }
        alone.run_until(kForever);
        crowded.run_until(kForever);
        HOLDS(crowded.start_of(0) == alone.start_of(0));
        passes += crowded.start_of(1) && crowded.start_of(1) < crowded.start_of(0) ? 1 : 0;
      },
      kOrders);
  EXPECT_GT(passes, kOrders / 50);
}

TEST(Planning, AMemberIdlesOnlyIfEveryJobThatFitsWouldDelayTheHead) {
  check(
      [] {
        JobDice dice;
        PoolState pool = dice.pool();
        Want head = dice.job(pool.members);
        Want job = dice.job(pool.members);
        head.among = job.among = {};
        Snapshot plan{Timetable(pool)};
        const std::size_t free = pool.members - pool.running.size();
        if (!decide_in_turn(plan, head).is_head() || job.count > free) return;
        const bool starts = decide_in_turn(plan, job).start() != nullptr;
        Forecast forced = forecast_of(pool);
        forced.add_waiter(job, job.length());
        forced.add_waiter(head, head.length());
        forced.run_until(kForever);
        HOLDS(starts == (forced.start_of(1) == plan.timetable.promise()));
      },
      5 * kOrders);
}

// Each hold ends an hour after its start, which nobody knows beforehand.
TEST(Planning, HoldsWithoutLimitsCannotStarveTheHeadEither) {
  check(
      [] {
        JobDice dice;
        const std::size_t members = 2 + dice.below(7);
        Forecast forecast(members);
        for (std::size_t member = 0; member < members; ++member)
          forecast.add_running({.members = {member}}, 5min * (member + 1));
        forecast.add_waiter({.count = 2 + dice.below(members - 1), .backfills = true}, 1h);
        for (int number = 0; number < 100; ++number) {
          const Duration limit = dice.below(2) == 0 ? kForever : 1min * (1 + dice.below(90));
          forecast.add_waiter({.limit = limit, .backfills = true}, std::min<Duration>(limit, 10h));
        }
        forecast.run_until(kForever);
        HOLDS(*forecast.start_of(0) <= 5min * members + kShortRun);
      },
      kOrders / 5);
}

TEST(Planning, AJobThatWaitsOutADistantBookingChangesNothingForOthers) {
  check(
      [] {
        JobDice dice;
        PoolState pool = dice.pool();
        if (!pool.running.empty() && dice.below(2) == 0) pool.running[0].ends_in = kForever;
        Snapshot plain{Timetable(pool)};
        pool.bookings = {{{.account = Uid{9}, .count = pool.members, .limit = 1h}, 30 * 24h}};
        Snapshot booked{Timetable(pool)};
        HOLDS(decide_in_turn(booked, {.count = 1 + dice.below(pool.members)})
                  .waits_for(Wait::Reason::kBooked));
        const bool backfills = dice.below(2) == 0;
        for (int number = 0; number < 10; ++number) {
          Want job = dice.job(pool.members);
          job.among = {};
          job.backfills = backfills;
          job.is_preemptible = number > 7;
          HOLDS((decide_in_turn(plain, job).start() != nullptr) ==
                (decide_in_turn(booked, job).start() != nullptr));
        }
      },
      kOrders);
}

TEST(Planning, AHoldWithAnEndlessGraceHasNoLimit) {
  EXPECT_EQ(with_grace(10min, 10 * 365 * 24h), kForever);
  EXPECT_EQ(with_grace(10min, 1min), 11min);
}

TEST(Planning, APreemptibleHoldYieldsToAJobOnTwoDevicesThatMayPass) {
  Snapshot plan{Timetable(
      {2,
       {{.members = {0}, .ends_in = 5h}, {.members = {1}, .kind = Running::Kind::kPreemptible}}})};
  EXPECT_TRUE(decide_in_turn(plan, {.count = 2, .limit = 1h, .backfills = true}).is_head());
  EXPECT_FALSE(plan.timetable.must_yield(1));
  decide_in_turn(plan, {.limit = 1h, .backfills = true, .others_free_in = 0s});
  EXPECT_TRUE(plan.timetable.must_yield(1));
}

TEST(Planning, OfTwoKeepersOnlyTheOneWhoseMemberIsWantedYields) {
  constexpr auto kKeeper = Running::Kind::kKeeper;
  Snapshot plan{
      Timetable({2, {{.members = {0}, .kind = kKeeper}, {.members = {1}, .kind = kKeeper}}})};
  decide_in_turn(plan, {.account = Uid{7}, .among = {1}});
  EXPECT_FALSE(plan.timetable.must_yield(0));
  EXPECT_TRUE(plan.timetable.must_yield(1));
}

TEST(Planning, ABookingStartsOnTimeAndNoAccountGetsMoreThanItsLimit) {
  check(
      [] {
        JobDice dice;
        const std::size_t members = 1 + dice.below(8);
        const std::size_t most = 1 + dice.below(members);
        Forecast forecast(members);
        Want booked = dice.job(members);
        booked.account = Uid{9};
        const Duration at = dice.hours(20);
        forecast.add_booking({booked, at}, booked.limit);
        std::vector<Want> jobs;
        while (jobs.size() < 15) {
          Want job = dice.job(members);
          job.backfills = most % 2 == 0;
          job.max_members = most;
          if (job.count <= most) forecast.add_waiter(jobs.emplace_back(job), job.length());
        }
        forecast.run_until(kForever);
        HOLDS(forecast.start_of(0) == at);
        for (std::size_t one = 0; one < jobs.size(); ++one) {
          const Duration time = forecast.start_of(one + 1).value();
          std::size_t held = 0;
          for (std::size_t other = 0; other < jobs.size(); ++other) {
            const Duration start = *forecast.start_of(other + 1);
            if (jobs[other].account == jobs[one].account && start <= time &&
                time < start + jobs[other].length())
              held += jobs[other].count;
          }
          HOLDS(held <= most);
        }
      },
      kOrders);
}

TEST(Planning, APreemptibleHoldYieldsExactlyWhenThatLetsAJobStart) {
  check(
      [] {
        JobDice dice;
        PoolState pool = dice.pool();
        for (Running& hold : pool.running)
          hold.kind = dice.below(2) == 0 ? Running::Kind::kPreemptible : hold.kind;
        Want job = dice.job(pool.members);
        job.among = {};
        Snapshot plan{Timetable(pool)};
        decide_in_turn(plan, job);
        std::size_t preemptible = 0;
        std::size_t yielding = 0;
        for (std::size_t index = 0; index < pool.running.size(); ++index) {
          if (pool.running[index].kind != Running::Kind::kPreemptible) continue;
          ++preemptible;
          yielding += plan.timetable.must_yield(index) ? 1 : 0;
        }
        const std::size_t free = pool.members - pool.running.size();
        HOLDS(yielding ==
              (job.count > free && job.count <= free + preemptible ? job.count - free : 0));
      },
      kOrders);
}

// Nobody starves: only those that come within `fair_delay` go first, and backfill delays no head.
TEST(Planning, NobodyNewGetsAheadAfterFairDelayAndJobsOfOneSizeKeepTheirOrder) {
  check(
      [] {
        JobDice dice;
        const FairRules rules{1 + dice.below(4), dice.hours(12)};
        std::vector<FairTicket> queue;
        WallTime time{1000h};
        for (int number = 0; number < 40; ++number) {
          FairTicket ticket = dice.arrival(time += 1s + 20min * dice.below(3));
          ticket.lane = dice.below(3);
          join(queue, ticket, rules);
          if (dice.below(4) == 0) queue[dice.below(queue.size())].state = FairTicket::State::kGone;
        }
        std::erase_if(queue,
                      [](const FairTicket& one) { return one.state == FairTicket::State::kGone; });
        for (auto first = queue.begin(); first != queue.end(); ++first) {
          HOLDS(std::all_of(first + 1, queue.end(), [&](const FairTicket& later) {
            const bool is_alike = first->account == later.account && first->lane == later.lane &&
                                  first->count == later.count && first->length == later.length;
            return first->arrival - later.arrival < (is_alike ? 0s : rules.fair_delay);
          }));
        }
      },
      kOrders / 2);
}

// The same jobs come to two queues, and in one of them account 0 names lanes.
TEST(Planning, NamingLanesGainsAnAccountNothingAgainstOthers) {
  int reordered = 0;
  check(
      [&] {
        JobDice dice;
        const FairRules rules{1 + dice.below(4), 1000h};
        const std::size_t lanes = 2 + dice.below(30);
        std::vector<FairTicket> plain;
        std::vector<FairTicket> laned;
        WallTime time{1000h};
        for (int number = 0; number < 40; ++number) {
          FairTicket ticket = dice.arrival(time += 1s + 7min * dice.below(2));
          if (number < 15 || dice.below(2) == 0) ticket.account = Uid{0};
          join(plain, ticket, rules);
          if (ticket.account == Uid{0}) ticket.lane = dice.below(lanes);
          join(laned, ticket, rules);
        }
        const auto ahead_of = [](const FairTicket& ticket, const std::vector<FairTicket>& queue) {
          Duration work{};
          for (auto one = queue.begin(); one->arrival != ticket.arrival; ++one)
            work += one->account == Uid{0} ? one->length * one->count : 0s;
          return work;
        };
        for (const FairTicket& ticket : plain)
          HOLDS(ticket.account == Uid{0} || ahead_of(ticket, laned) <= ahead_of(ticket, plain));
        reordered +=
            std::ranges::equal(plain, laned, {}, &FairTicket::arrival, &FairTicket::arrival) ? 0
                                                                                             : 1;
      },
      kOrders / 2);
  EXPECT_GT(reordered, kOrders / 4);
}

TEST(Planning, LanesThatHaveGoneFirstStillCountAgainstTheirAccount) {
  const FairRules rules{1, 1000h};
  WallTime time{1000h};
  const auto ticket = [&](int account, std::uint64_t lane) {
    return FairTicket{
        .account = static_cast<Uid>(account), .lane = lane, .length = 1h, .arrival = time += 1s};
  };
  std::vector<FairTicket> queue;
  for (std::uint64_t number = 0; number < 20; ++number)
    join(queue, ticket(0, number < 10 ? 0 : number), rules);
  for (std::size_t index = 0; index < 11; ++index) queue[index].state = FairTicket::State::kGone;
  FairTicket other = ticket(1, 0);
  other.length = 3h;
  EXPECT_LT(stamp_fairly(other, queue, rules).stamp, queue[11].stamp);
}

TEST(Planning, OnMadeUpMonthsFairOrderMeetsItsTargetsWithAndWithoutLimits) {
  for (const auto& [with_limits, target] : {std::pair{1.0, 0.45}, {0.5, 0.7}, {0.0, 0.7}}) {
    std::array<replay::Figures, 2> sums{};
    for (unsigned seed = 1; seed <= 8; ++seed) {
      const replay::Trace trace = replay::with_limits_on(
          replay::generate_trace(seed, seed % 2 == 0 ? 0.6 : 0.75, 8), with_limits, seed);
      for (const bool is_fair : {false, true}) {
        const auto figures =
            replay::Figures::of(trace, replay::simulate(trace, {.is_fair = is_fair}), 8);
        sums.at(is_fair).slowdown += figures.slowdown;
        sums.at(is_fair).longest_wait_h += figures.longest_wait_h;
        sums.at(is_fair).whole_box_wait_h += figures.whole_box_wait_h;
      }
    }
    EXPECT_LT(sums[1].slowdown, target * sums[0].slowdown) << with_limits;
    EXPECT_LT(sums[1].longest_wait_h, 1.6 * sums[0].longest_wait_h) << with_limits;
    EXPECT_LT(sums[1].whole_box_wait_h, 1.7 * sums[0].whole_box_wait_h) << with_limits;
  }
}

// Up to 30 tickets of three accounts, with and without limits, some of which run.
std::vector<FairTicket> busy_queue(JobDice& dice, FairRules rules, WallTime& time) {
  std::vector<FairTicket> queue;
  for (std::size_t left = dice.below(30); left > 0; --left) {
    FairTicket ticket = dice.arrival(time += 1s + 10min * dice.below(3));
    ticket.lane = dice.below(2);
    ticket.length = counted_length(dice.below(2) == 0 ? kForever : dice.hours(40), kWholeMember);
    join(queue, ticket, rules);
    if (dice.below(6) == 0) queue.front().state = FairTicket::State::kRunning;
  }
  return queue;
}

std::ptrdiff_t place_of(const FairTicket& ticket, const std::vector<FairTicket>& queue,
                        FairRules rules) {
  const WallTime stamp = stamp_fairly(ticket, queue, rules).stamp;
  return std::ranges::count_if(queue, [&](const FairTicket& other) {
    return other.state == FairTicket::State::kWaiting && other.stamp < stamp;
  });
}

TEST(Planning, StatingALimitNeverPutsAJobFurtherBack) {
  int gains = 0;
  check(
      [&] {
        JobDice dice;
        const FairRules rules{1 + dice.below(8), dice.hours(100)};
        WallTime time{1000h};
        const std::vector<FairTicket> queue = busy_queue(dice, rules, time);
        FairTicket without = dice.arrival(time + 1s);
        without.account = static_cast<Uid>(dice.below(4));
        without.length = counted_length(kForever, kWholeMember);
        FairTicket with = without;
        with.length = counted_length(dice.hours(60), kWholeMember);
        HOLDS(place_of(with, queue, rules) <= place_of(without, queue, rules));
        gains += place_of(with, queue, rules) < place_of(without, queue, rules) ? 1 : 0;
      },
      kOrders);
  EXPECT_GT(gains, kOrders / 20);
}

// The order reads no history at all, so what is left to check is the jobs that have just gone.
TEST(Planning, AnotherAccountsPastJobsChangeNoPlace) {
  check(
      [] {
        JobDice dice;
        const FairRules rules{1 + dice.below(8), dice.hours(100)};
        WallTime time{1000h};
        std::vector<FairTicket> queue = busy_queue(dice, rules, time);
        const FairTicket ticket = dice.arrival(time + 1s);
        const std::ptrdiff_t place = place_of(ticket, queue, rules);
        for (FairTicket past : busy_queue(dice, rules, time = WallTime{990h})) {
          past.account = Uid{7};
          past.state = FairTicket::State::kGone;
          queue.insert(std::ranges::upper_bound(queue, past.stamp, {}, &FairTicket::stamp), past);
        }
        HOLDS(place_of(ticket, queue, rules) == place);
      },
      kOrders / 2);
}

// The sweep keeps four tickets, and gets a new one whenever one has started.
TEST(Planning, ASweepBuriesNobodyAndNoMoreOfItGoesFirstThanWasSaid) {
  check(
      [] {
        JobDice dice;
        const FairRules rules{1 + dice.below(8), 72h};
        WallTime time{1000h};
        FairTicket line{.account = Uid{1},
                        .length = 1min * (1 + dice.below(1440)),
                        .sweep = 9,
                        .lines_left = 300};
        std::vector<FairTicket> queue;
        const auto add_line = [&] {
          line.arrival = time += 1ms;
          --line.lines_left;
          join(queue, line, rules);
          line.continues_sweep = true;
        };
        for (int window = 0; window < 4; ++window) add_line();
        const FairTicket newest = queue.back();
        FairTicket own{.account = Uid{2},
                       .count = 1 + dice.below(rules.members),
                       .length = dice.hours(24),
                       .arrival = time += 1ms};
        own = stamp_fairly(own, queue, rules);
        const auto told = static_cast<std::size_t>(place_of(own, queue, rules)) +
                          lines_before(own.stamp, newest, rules.members, time);
        join(queue, own, rules);
        std::size_t went_first = 0;
        for (; queue.front().account != own.account && line.lines_left > 0; ++went_first) {
          queue.erase(queue.begin());
          add_line();
        }
        HOLDS(went_first <= told);
        HOLDS(went_first <= std::max<std::size_t>(rules.members, 4));
      },
      kOrders);
}

TEST(Planning, APausedSweepIsNoBacklogThatANewcomerCouldPass) {
  const FairRules rules{2, 72h};
  const WallTime time{1000h};
  std::vector<FairTicket> queue;
  join(queue,
       {.account = Uid{1},
        .length = 1min,
        .arrival = time,
        .sweep = 9,
        .is_paused = true,
        .lines_left = 99},
       rules);
  join(queue, {.account = Uid{2}, .length = 10min, .arrival = time + 1h}, rules);
  EXPECT_EQ(place_of({.account = Uid{3}, .length = 24h, .arrival = time + 2h}, queue, rules), 2);
}

TEST(Planning, CardsDoNotIdleBehindAHoldWithoutALimitAndTheHeadDoesNotStarve) {
  check(
      [] {
        JobDice dice;
        const std::size_t members = 2 + dice.below(7);
        const Duration fair_delay = 2h + dice.hours(70);
        const Duration notebook = kShortRun + dice.hours(100);
        const Want job{.backfills = true, .fair_delay = fair_delay, .gives_way = true};
        Want head = job;
        head.count = members;
        Forecast forecast(members);
        forecast.add_running({.members = {0}}, notebook);
        forecast.add_waiter(head, 1h);
        const Duration length = dice.hours(5);
        for (int number = 0; number < 600; ++number) forecast.add_waiter(job, length);
        forecast.run_until(kForever);
        HOLDS(*forecast.start_of(members - 1) <= kLongestIdleReserve);
        HOLDS(*forecast.start_of(0) <= std::max(notebook, fair_delay + length));
      },
      kOrders / 20);
}

TEST(Planning, AJobWithoutALimitStartsOnlyLongBeforeABookingAndIsEndedForIt) {
  check(
      [] {
        JobDice dice;
        const std::size_t members = 1 + dice.below(8);
        const Duration fair_delay = dice.hours(100);
        const Duration at = dice.hours(200) + 1min;
        Forecast forecast(members);
        forecast.add_booking({{.account = Uid{9}, .count = members, .limit = 1h}, at}, 1h);
        forecast.add_waiter({.count = 1 + dice.below(members), .fair_delay = fair_delay}, 1000h);
        forecast.run_until(kForever);
        HOLDS(forecast.start_of(0) == at);
        HOLDS(forecast.start_of(1) == (at > fair_delay ? 0s : at + 1h));
      },
      kOrders);
}

TEST(Planning, NoRowOfExtensionsTakesAJobPastTwiceItsLimit) {
  check(
      [] {
        JobDice dice;
        TicketText ticket{.time = dice.hours(10)};
        for (int tries = 0; tries < 20; ++tries) {
          ticket.extensions.push_back(
              {dice.below(9) == 0 ? kForever : dice.hours(12), "", dice.below(2) == 0});
          if (exceeds_twice(ticket.time, ticket.limit())) ticket.extensions.pop_back();
          HOLDS(TicketText::parse(ticket.format({})).limit() <= 2 * ticket.time);
        }
      },
      kOrders / 5);
}

}  // namespace
}  // namespace hold::test
