#include <cmath>

#include "harness.hpp"

namespace hold {

std::string plot(const Curves& curves) {
  double top = 0;
  for (const auto& [name, points] : curves) {
    for (const auto& [waiters, ms] : points) top = std::max(top, std::ceil(ms * 2) / 2);
  }
  const auto x = [](std::size_t waiters) {
    return std::lround(60 + 150 * (std::log10(static_cast<double>(waiters)) - 1));
  };
  const auto y = [&](double ms) { return std::lround(250 - 210 * ms / top); };
  const auto text = [](long left, long base, const std::string& words, std::string_view style) {
    return concat("<text x='", left, "' y='", base, "' ", style, ">", words, "</text>\n");
  };
  std::string svg =
      "<svg xmlns='http://www.w3.org/2000/svg' width='680' height='295' font-family='sans-serif' "
      "font-size='12'>\n<rect width='680' height='295' fill='white'/>\n" +
      text(20, 20, "Median hand-off, ms", "") + text(260, 288, "waiters", "text-anchor='middle'");
  for (int halves = 0; halves <= 2 * top; ++halves) {
    svg += concat("<path d='M50 ", y(halves / 2.0), "H475' stroke='#ddd'/>\n",
                  text(44, y(halves / 2.0) + 4, format_decimal(halves / 2.0), "text-anchor='end'"));
  }
  for (const auto& [waiters, ms] : curves.begin()->second)
    svg += text(x(waiters), 268, concat(waiters), "text-anchor='middle'");
  long row = 40;
  for (const auto& [name, points] : curves) {
    const std::string stroke = concat(
        "' fill='none' stroke-width='2' stroke='", name.starts_with("hold") ? "#0072b2" : "#d55e00",
        contains(name, " 0 ms") ? "' stroke-dasharray='5 3" : "", "'/>\n");
    svg += "<polyline points='";
    for (const auto& [waiters, ms] : points) svg += concat(x(waiters), ",", y(ms), " ");
    row += 20;
    svg += concat(stroke, "<path d='M495 ", row - 4, "h24", stroke, text(526, row, name, ""));
  }
  return svg + "</svg>\n";
}

}  // namespace hold
