#include "base/time.hpp"
#include <gmock/gmock.h>

namespace hold {
namespace {

TEST(Duration, ReadsWhatPeopleType) {
  const std::map<std::string, Duration> cases{
      {"90s", 90s},       {"1.5m", 90s}, {"2h30m", 150min}, {"250ms", 250ms},   {"0", 0s},
      {"none", kForever}, {" 1d ", 24h}, {".5s", 500ms},    {"1m1ms", 60'001ms}};
  for (const auto& [text, duration] : cases) {
    EXPECT_EQ(parse_duration(text).value_or(-1s), duration) << text;
    EXPECT_EQ(parse_duration(format_duration(duration)).value_or(-1s), duration) << text;
  }
}

TEST(Duration, ReadsClocksWordsAndCapitals) {
  const std::map<std::string, Duration> cases{
      {"1:30:00", 90min},    {"2-00:00:00", 48h},     {"1-12", 36h},
      {"0-1:30", 90min},     {"10min", 10min},        {"2H", 2h},
      {"1.5 hours", 90min},  {"1 hr 30 mins", 90min}, {"1w", 168h},
      {"0:00:01.5", 1500ms}, {"UNLIMITED", kForever}, {"None", kForever}};
  for (const auto& [text, duration] : cases)
    EXPECT_EQ(parse_duration(text).value_or(-1s), duration) << text;
  EXPECT_THAT(parse_duration("1:30").error().message, testing::HasSubstr("ambiguous; write 1h30m"));
  for (const char* text : {"1:60:00", "1::00", "1:2:3:4", "1-", "1-2-3", "2 months", "1:30:00h"})
    EXPECT_FALSE(parse_duration(text, 1s)) << text;
}

TEST(Duration, ABareNumberNeedsAUnitFromItsOption) {
  EXPECT_EQ(parse_duration("0.5", 1min).value_or(-1s), 30s);
  EXPECT_FALSE(parse_duration("5"));
}

TEST(Duration, RefusesEverythingElse) {
  for (const char* text :
       {"", "s", "-1s", "1e3s", "1..2s", "5m5m", "1s2m", "1h30", "inf", "nan", "0x10s", "3651d"}) {
    EXPECT_FALSE(parse_duration(text, 1s)) << text;
  }
}

TEST(Duration, ADeadlineNeverWrapsAround) {
  EXPECT_EQ(after(now(), kForever), kNever);
  EXPECT_FALSE(parse_epoch("9223372036854775807", 1s));
}

}  // namespace
}  // namespace hold
