#include "base/escape.hpp"
#include <gmock/gmock.h>
#include "base/text.hpp"

namespace hold {
namespace {

TEST(Escape, NothingPrintableSteersATerminal) {
  EXPECT_EQ(printable("a\x1b[2J\n\x7f"), "a\\x1b[2J\\x0a\\x7f");
  EXPECT_EQ(printable("\xc2\x9b \xe2\x80\xa8"), "\\xc2\\x9b \\xe2\\x80\\xa8");
  EXPECT_EQ(printable("\xff \xc0\xaf \xed\xa0\x80 \xe2\x82"),
            "\\xff \\xc0\\xaf \\xed\\xa0\\x80 \\xe2\\x82");
  EXPECT_EQ(printable("é 漢 😀"), "é 漢 😀");
}

TEST(Escape, PercentEncodingLosesNoByteAndMakesOneLine) {
  std::string bytes = "%41%";
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  EXPECT_EQ(percent_decode(percent_encode(bytes)), bytes);
  EXPECT_FALSE(contains(percent_encode(bytes), "\n"));
}

TEST(Escape, AFileNameIsSafeAndShort) {
  EXPECT_EQ(safe_name("a/b é-1.x"), "a_b___-1.x");
  EXPECT_EQ(safe_name(std::string(300, 'x')).size(), 200U);
}

TEST(Escape, ShorteningNeverCutsACharacter) {
  EXPECT_EQ(shorten("ééééé", 8), "éé...");
  EXPECT_EQ(shorten("ééééé", 10), "ééééé");
}

TEST(Escape, ACommandCanBeTypedAgain) {
  EXPECT_EQ(shell_words(Words{"./a", "", "it's", "x=1"}), "./a '' 'it'\\''s' x=1");
}

}  // namespace
}  // namespace hold
