#include "os/process_title.hpp"

#include <algorithm>
#include <span>

namespace hold::os {
namespace {

std::span<char*> process_title;

}  // namespace

void remember_process_title(int count, char** arguments) {
  process_title = std::span(arguments, static_cast<std::size_t>(count)).subspan(1);
}

void hide_in_process_title(std::string_view text, std::size_t kept) {
  for (char* const argument : process_title) {
    const std::string_view word = argument;
    if (word.ends_with(text))
      std::fill(argument + word.size() - text.size() + kept, argument + word.size(), '*');
  }
}

}  // namespace hold::os
