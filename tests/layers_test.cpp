#include <filesystem>
#include "support/box.hpp"

namespace hold::test {
namespace {

const std::map<std::string, int> kRows{
    {"base", 0},   {"schedule", 1}, {"os", 1},        {"settings", 2}, {"format", 3},
    {"queue", 4},  {"claim", 4},    {"supervise", 4}, {"device", 4},   {"history", 4},
    {"detach", 4}, {"request", 5},  {"notify", 6},    {"observe", 7},  {"enforce", 7},
    {"guard", 2},  {"recover", 8},  {"job", 9},       {"keeper", 10},  {"report", 10},
    {"admin", 10}, {"cli", 11}};

TEST(Layers, AFolderIncludesOnlyFromRowsBelowItsOwn) {
  const std::string directive = "#include \"";
  int includes = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(HOLD_SOURCE "/src")) {
    if (!file.path().string().ends_with("pp")) continue;
    const std::string folder = file.path().parent_path().filename();
    for (const std::string& line : lines_of(contents(file.path()))) {
      if (!line.starts_with(directive)) continue;
      ++includes;
      const std::string used = line.substr(directive.size(), line.find('/') - directive.size());
      EXPECT_TRUE(used == folder || kRows.at(used) < kRows.at(folder)) << file << ": " << line;
    }
  }
  EXPECT_GT(includes, 100);
}

using Purity = Box;

TEST_F(Purity, TheScheduleReadsNoClockAndIncludesNoSystemHeader) {
  const std::string impure =
      R"(grep -rE 'now\(|#include <(.*\.h|c(stdio|stdlib|time)|.*stream|filesystem|random|thread)>' )";
  EXPECT_THAT(run(impure + HOLD_SOURCE "/src/schedule"), Exits(1));
  EXPECT_THAT(run(impure + HOLD_SOURCE "/src/os"), Exits(0));
}

}  // namespace
}  // namespace hold::test
