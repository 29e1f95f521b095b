#include <gmock/gmock.h>
#include "format/held.hpp"
#include "format/ticket.hpp"
#include "format/token.hpp"

namespace hold {
namespace {

TEST(TokenText, TheLastPidCounts) {
  const TokenText token = TokenText::parse("gpu-hold a pid 1 b pid 42 2026-12-25T09:51:19+00:00\n");
  EXPECT_EQ(token.pid, Pid{42});
  EXPECT_EQ(token.label, "a pid 1 b");
}

TEST(TokenText, TheOldKeepersNeedsNoTime) {
  EXPECT_EQ(TokenText::parse("npu-serve-keeper pid 7\n").pid, Pid{7});
  EXPECT_EQ(TokenText::parse("gpu-hold a pid ").pid, std::nullopt);
}

TEST(HeldText, ALimitThatSomebodyMightMeanIsNoMark) {
  EXPECT_THAT(HeldText::parse("mark=7\nmark=18446744073709551615\n").marks, testing::IsEmpty());
}

TEST(TicketText, OnlyTheFirstPidIsRead) {
  EXPECT_EQ(TicketText::parse("pid=5\nlabel=x\npid=6\n").pid, Pid{5});
}

TEST(TicketText, AScriptsLabelCannotPassForOurFields) {
  EXPECT_EQ(
      TicketText::parse("pid=5\nlabel=x\nenqueued=\nhold_format=1\ncmd=c\nenqueued=now\n").version,
      std::nullopt);
}

TEST(TicketText, NamesSortAsTheirStamps) {
  EXPECT_LT(ticket_name(9, "z"), ticket_name(10, "a"));
  EXPECT_EQ(stamp_of(ticket_name(10, "a")), 10U);
  EXPECT_EQ(stamp_of("README"), std::nullopt);
}

}  // namespace
}  // namespace hold
