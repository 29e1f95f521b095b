#include "format/past_hold.hpp"

#include <cstdlib>

#include "format/json.hpp"

namespace hold {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

std::size_t end_of_string(std::string_view text, std::size_t at) {
  for (;;) {
    at = text.find('"', at + 1);
    if (at == kNone) return kNone;
    std::size_t slashes = 0;
    while (text[at - 1 - slashes] == '\\') ++slashes;
    if (slashes % 2 == 0) return at + 1;
  }
}

// Where the value that begins at `at` gives way to a comma or a closing bracket.
std::size_t end_of_value(std::string_view text, std::size_t at) {
  for (std::size_t depth = 0; at < text.size();) {
    const char c = text[at];
    const bool closes = c == ']' || c == '}';
    if (depth == 0 && (closes || c == ',')) return at;
    depth += c == '[' || c == '{' ? 1 : 0;
    depth -= closes ? 1 : 0;
    at = c == '"' ? end_of_string(text, at) : at + 1;
  }
  return kNone;
}

std::string_view without_spaces(std::string_view text) {
  return !text.empty() && (text.front() == ' ' || text.back() == ' ') ? trim(text) : text;
}

std::string decode_string(std::string_view raw) {
  if (raw.size() < 2 || raw[0] != '"') return "";
  if (!contains(raw, "\\")) return std::string(raw.substr(1, raw.size() - 2));
  const Json json = Json::parse(raw, nullptr, false);
  return json.is_string() ? json.get<std::string>() : std::string(raw);
}

}  // namespace

// A record may have been appended to half of another.
std::optional<PastHold> PastHold::parse(std::string_view line) {
  if (auto whole = split_up(trim(line))) return whole;
  const std::size_t last = line.rfind("{\"v\":");
  return last != kNone && last > 0 ? split_up(trim(line.substr(last))) : std::nullopt;
}

std::optional<PastHold> PastHold::split_up(std::string_view line) {
  if (!line.starts_with('{')) return std::nullopt;
  std::optional<PastHold> hold(std::in_place);
  hold->line_ = line;
  for (std::size_t at = 0; line[at] != '}';) {
    at = line.find_first_not_of(' ', at + 1);
    const std::size_t colon = at != kNone && line[at] == '"' ? end_of_string(line, at) : kNone;
    if (colon >= line.size() || line[colon] != ':') return std::nullopt;
    const std::size_t end = end_of_value(line, colon + 1);
    if (end == kNone || line[end] == ']' || (line[end] == '}' && end + 1 != line.size()))
      return std::nullopt;
    if (hold->count_ < hold->members_.size())
      hold->members_.at(hold->count_++) = {line.substr(at + 1, colon - at - 2),
                                           without_spaces(line.substr(colon + 1, end - colon - 1))};
    at = end;
  }
  const std::string_view outcome = hold->raw("outcome");
  if (outcome.size() < 2 || outcome.front() != '"' || outcome.back() != '"') hold.reset();
  return hold;
}

std::string_view PastHold::raw(std::string_view key) const {
  for (std::size_t index = 0; index < count_; ++index) {
    if (members_[index].first == key) return members_[index].second;
  }
  return "";
}

std::string PastHold::text(std::string_view key) const {
  return decode_string(raw(key));
}

Words PastHold::words(std::string_view key) const {
  const std::string_view list = raw(key);
  Words words;
  for (std::size_t at = 0; list.starts_with('[') && at + 2 < list.size();) {
    const std::size_t end = end_of_value(list, at + 1);
    if (end == kNone) break;
    const std::string_view item = without_spaces(list.substr(at + 1, end - at - 1));
    words.push_back(item.starts_with('"') ? decode_string(item) : std::string(item));
    at = end;
  }
  return words;
}

// A comma or a brace follows it, so strtod stays within the line.
std::optional<double> PastHold::number(std::string_view key) const {
  const std::string_view digits = raw(key);
  if (leading_digits(digits).empty()) return std::nullopt;
  const double value = std::strtod(digits.data(), nullptr);
  return value < 1e15 ? std::optional(value) : std::nullopt;
}

std::optional<Duration> PastHold::duration(std::string_view key) const {
  const auto seconds = number(key);
  return seconds && *seconds < 1e9
             ? std::optional(Duration(static_cast<std::int64_t>(*seconds * 1e9)))
             : std::nullopt;
}

std::optional<WallTime> PastHold::time(std::string_view key) const {
  const std::string_view quoted = raw(key);
  return quoted.size() > 2 ? parse_timestamp(quoted.substr(1, quoted.size() - 2)) : std::nullopt;
}

WallTime PastHold::ended() const {
  for (const std::string_view key : {"ended", "started", "enqueued"}) {
    if (const auto found = time(key)) return *found;
  }
  return {};
}

}  // namespace hold
