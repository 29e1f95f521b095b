#include "format/token.hpp"

#include "base/escape.hpp"
#include "base/text.hpp"

namespace hold {
namespace {

constexpr std::string_view kPrefix = "gpu-hold ";
constexpr std::string_view kBeforePid = " pid ";

}  // namespace

TokenText TokenText::parse(std::string_view text) {
  text = trim(text);
  TokenText token{std::string(text), std::string(text), std::nullopt};
  for (std::size_t end = text.size(); end > 0 && !token.pid;) {
    end = text.rfind(kBeforePid, end - 1);
    if (end == std::string_view::npos) return token;
    token.pid = parse_number<Pid>(leading_digits(text.substr(end + kBeforePid.size())));
    if (token.pid) token.label = text.substr(0, end);
  }
  if (token.label.starts_with(kPrefix)) token.label.erase(0, kPrefix.size());
  return token;
}

std::string TokenText::format(std::string_view label, Pid pid, WallTime taken) {
  return concat(kPrefix, one_line(label), kBeforePid, pid, " ", timestamp(taken));
}

}  // namespace hold
