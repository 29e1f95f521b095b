#include <filesystem>
#include "support/box.hpp"

namespace hold::test {
namespace {

const std::map<std::string, int> kRows{
    {"base", 0},   {"os", 1},        {"settings", 2}, {"format", 3},  {"queue", 4},
    {"claim", 4},  {"supervise", 4}, {"device", 4},   {"history", 4}, {"turn", 5},
    {"keeper", 6}, {"report", 6},    {"admin", 6},    {"cli", 7}};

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

}  // namespace
}  // namespace hold::test
