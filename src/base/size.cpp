#include "base/size.hpp"

#include "base/escape.hpp"
#include "base/text.hpp"

namespace hold {
namespace {

constexpr std::string_view kPrefixes = "KMGT";

std::optional<double> bytes_in(std::string_view written) {
  const std::string unit = upper(trim(written));
  if (unit == "B") return 1;
  const std::size_t power = unit.empty() ? std::string_view::npos : kPrefixes.find(unit[0]);
  if (power == std::string_view::npos) return std::nullopt;
  const std::string_view rest = std::string_view(unit).substr(1);
  if (!rest.empty() && rest != "I" && rest != "IB" && rest != "B") return std::nullopt;
  double bytes = 1;
  for (std::size_t step = 0; step <= power; ++step) bytes *= rest == "B" ? 1000 : 1024;
  return bytes;
}

}  // namespace

Result<Size> parse_size(std::string_view text, std::optional<std::string_view> bare_unit) {
  text = trim(text);
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  const std::string_view unit = text.substr(digits.size());
  const auto count = parse_decimal(digits);
  if (lower(text) == "none" || (count == 0.0 && unit.empty())) return Size{};
  const auto bytes = bytes_in(unit.empty() ? bare_unit.value_or("") : unit);
  if (!count || !bytes || *count * *bytes > 1e18)
    return Error{concat("'", shorten(text, 80), "' is not a size; write it like 512M or 8GiB")};
  return Size{static_cast<std::uint64_t>(*count * *bytes)};
}

std::string format_size(Size size) {
  auto count = static_cast<double>(size);
  std::string unit = "B";
  for (const char prefix : kPrefixes) {
    if (count < 1024) break;
    count /= 1024;
    unit = concat(prefix, "iB");
  }
  return format_decimal(count) + unit;
}

}  // namespace hold
