#pragma once

#include <optional>

#include "base/text.hpp"

// The door passes bytes on as they came, so it reads and edits a request's head as bytes. The head
// has been parsed, and a body may follow it.
namespace hold {

// Without its query, and without the host that a client of a proxy puts before it.
std::string path_of(std::string_view request);
// `*` matches anything.
bool matches_any(const Words& patterns, const std::string& path);

// `name` is in lower case.
std::optional<std::string_view> header_in(std::string_view request, std::string_view name);
void replace_header(std::string& request, std::string_view name, std::string_view value);

}  // namespace hold
