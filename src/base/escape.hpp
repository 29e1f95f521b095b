#pragma once

#include <span>
#include <string>
#include <string_view>

// The ways in which users' text is kept from meaning anything.
namespace hold {

// For a terminal or a log: control characters and invalid UTF-8 become \xNN.
std::string printable(std::string_view text);

// For a page: the same, and markup becomes entities.
std::string html_text(std::string_view text);

// For a cell of CSV: the same but for line ends, in quotes where it needs them. An apostrophe goes
// before what a spreadsheet would take for a formula.
std::string csv_text(std::string_view text);

// For a line that the scripts read: control characters become '_'.
std::string one_line(std::string_view text);

// For a file's name: each byte outside A-Za-z0-9_.- becomes '_', and the result is cut to fit.
std::string safe_name(std::string_view label);

// For our own fields, without loss: control characters and '%' become %NN.
std::string percent_encode(std::string_view text);
std::string percent_decode(std::string_view text);

// A command as it could be typed again.
std::string shell_words(std::span<const std::string> words);

// A label within a sentence.
std::string quoted_label(std::string_view label);

// At most `bytes` long, never cut inside a character, and ending in "..." if it was cut.
std::string shorten(std::string_view text, std::size_t bytes);

// These take printable text. The columns that it fills on a terminal, and as much as fits in some.
std::size_t display_width(std::string_view text);
std::string fit(std::string_view text, std::size_t columns);

}  // namespace hold
