#include "format/fields.hpp"

namespace hold {
namespace {

std::optional<std::string_view> value_in(std::string_view line, std::string_view key) {
  if (!line.starts_with(key) || !line.substr(key.size()).starts_with('=')) return std::nullopt;
  return line.substr(key.size() + 1);
}

}  // namespace

std::optional<std::string_view> Fields::raw(std::string_view key) const {
  for (const std::string_view line : lines_) {
    if (const auto value = value_in(line, key)) return value;
  }
  return std::nullopt;
}

std::optional<std::string> Fields::text(std::string_view key) const {
  const auto value = raw(key);
  return value ? std::optional(percent_decode(*value)) : std::nullopt;
}

Words Fields::all(std::string_view key) const {
  Words values;
  for (const std::string_view line : lines_) {
    if (const auto value = value_in(line, key)) values.push_back(percent_decode(*value));
  }
  return values;
}

}  // namespace hold
