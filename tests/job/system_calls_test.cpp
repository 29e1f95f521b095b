
#include "support/box.hpp"

namespace hold::test {
namespace {

// Time varies too much to be tested, and this count does not. docs/performance.md has the figures.
class SystemCalls : public Box {
 protected:
  void SetUp() override {
    if (!IS_STATIC) GTEST_SKIP() << "the loader's calls differ from box to box";
    if (run("strace -o /dev/null true").code != 0) GTEST_SKIP() << "nothing can be traced here";
    write("hold.toml", "[device.npu]\ntime = '20m'\n");
    ASSERT_THAT(run("hold npu -- true"), Exits(0));  // only the first makes the lock files
  }

  static constexpr const char* kTracedHold =
      "strace -f -qq -e signal=none -e status=successful,failed -o calls hold npu";
  static constexpr const char* kCommand = "execve(\"/bin/true\"";

  // Up to the first line that has `to`, from the last before it that has `from`.
  Lines calls(const std::string& from, const std::string& to) const {
    Lines between;
    for (const std::string& line : lines_of(read("calls"))) {
      if (has(line, to)) return between;
      between.push_back(line);
      if (has(line, from)) between.clear();
    }
    ADD_FAILURE() << "no call has " << to;
    return between;
  }

  // The bounds are generous. They catch a loop or a scan that slipped into every hold.
  static auto AreAtMost(std::size_t count) {
    return testing::SizeIs(AllOf(testing::Gt(0), testing::Le(count)));
  }
};

TEST_F(SystemCalls, AreFewBeforeAndAfterTheCommand) {
  ASSERT_THAT(run(kTracedHold + std::string(" -- /bin/true")), Prints(""));
  EXPECT_THAT(calls("[\"hold\"", kCommand), AreAtMost(250));
  EXPECT_THAT(calls("WIFEXITED", "unlinkat(4, \"0"), AreAtMost(50));
}

TEST_F(SystemCalls, AreFewFromAWaitersLockToItsCommand) {
  holder("a");
  Child& next = start(kTracedHold + std::string(" -- /bin/true"));
  next.await_saying("waiting for npu");
  finish("a");
  ASSERT_THAT(next.wait(), Exits(0));
  EXPECT_THAT(calls("F_WRLCK, l_whence=SEEK_SET, l_start=0, l_len=0}", kCommand), AreAtMost(90));
}

}  // namespace
}  // namespace hold::test
