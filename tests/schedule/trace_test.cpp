#include <gtest/gtest.h>

#include "base/text.hpp"
#include "replay/replay.hpp"

// Reading the list of jobs that a replay runs.
namespace hold::test {
namespace {

TEST(Trace, IsReadAsPeopleSaveIt) {
  const auto trace = replay::parse_trace(
      "\xef\xbb\xbf"
      "Cluster, gpus,submitted_s,duration_s\r\n\"b\",2,9.5,60\r\n\r\na,1,3,7\r\n",
      8);
  ASSERT_TRUE(trace);
  EXPECT_EQ(replay::simulate(*trace, {.members = 2}), (replay::Starts{3s, 10s}));
  EXPECT_TRUE(replay::parse_trace("account;count;submitted_s;duration_s\na;1;3;7\n;;;", 8));
  for (const char* thousands : {"a,1,5,377,7", "a,1,\"5,377\",7"})
    EXPECT_FALSE(
        replay::parse_trace(concat("account,count,submitted_s,duration_s\n", thousands), 8));
  EXPECT_EQ(replay::parse_trace("account,count,submitted_s,duration_s\na,9,1,1", 8).error().message,
            "job 1: its count must be from 1 to 8; --members sets that");
}

}  // namespace
}  // namespace hold::test
