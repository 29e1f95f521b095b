#include "keeper/request_head.hpp"

#include <algorithm>

namespace hold {

std::string path_of(std::string_view request) {
  std::string_view target = request.substr(request.find(' ') + 1);
  target = target.substr(0, target.find_first_of(" ?"));
  if (const std::size_t host = target.find("://");
      !target.starts_with('/') && host != std::string_view::npos)
    target.remove_prefix(std::min(target.find('/', host + 3), target.size()));
  return std::string(target);
}

bool matches_any(const Words& patterns, const std::string& path) {
  return std::ranges::any_of(patterns,
                             [&](const std::string& pattern) { return matches(pattern, path); });
}

std::optional<std::string_view> header_in(std::string_view request, std::string_view name) {
  for (const std::string_view line : split(request.substr(0, request.find("\r\n\r\n")), '\n')) {
    if (line.find(':') == name.size() && lower(line.substr(0, name.size())) == name)
      return trim(line.substr(name.size() + 1));
  }
  return std::nullopt;
}

void replace_header(std::string& request, std::string_view name, std::string_view value) {
  if (const auto old = header_in(request, name); old && !old->empty())
    request.replace(static_cast<std::size_t>(old->data() - request.data()), old->size(), value);
}

}  // namespace hold
