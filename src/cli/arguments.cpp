#include "cli/arguments.hpp"

#include <algorithm>

#include "base/escape.hpp"
#include "os/log.hpp"

namespace hold {
namespace {

constexpr Option kHelp{"help", "-h,--help", "", "Show this help"};

Result<Option> find_option(const std::vector<Option>& options, std::string_view name) {
  Words long_names;
  for (const Option& option : options) {
    for (const std::string_view candidate : split(option.names, ',')) {
      if (candidate == name) return option;
      if (candidate.starts_with("--")) long_names.emplace_back(candidate);
    }
  }
  const bool can_guess = name.starts_with("--") && long_names.size() > 1;
  return Error{concat("unknown option ", shorten(name, 80),
                      can_guess ? concat("; did you mean ", nearest(name, long_names), "?") : "",
                      " (try ", os::program_name(), " -h)")};
}

// Whether the next word is this one's value, as it is after "-t", "-nt" and "--time".
Result<bool> takes_next_word(const std::vector<Option>& options, std::string_view word) {
  if (word.starts_with("--")) {
    const std::string_view name = word.substr(0, word.find('='));
    const bool has_value = !TRY(find_option(options, name)).value_name.empty();
    if (!has_value && name != word) return Error{concat("option ", name, " takes no value")};
    return has_value && name == word;
  }
  for (std::size_t at = 1; at < word.size(); ++at) {
    if (!TRY(find_option(options, concat('-', word[at]))).value_name.empty())
      return at + 1 == word.size();
  }
  return false;
}

}  // namespace

std::optional<std::string> Arguments::value(std::string_view key) const {
  const auto found = options.find(key);
  return found == options.end() ? std::nullopt : std::optional(found->second);
}

// The command's words must reach it untouched, so they are set aside before CLI11 sees any.
Result<Arguments> parse_arguments(const Syntax& syntax, std::span<const std::string> words) {
  const std::vector<Option> options = all_options(syntax);
  Arguments arguments;
  Words option_words;
  auto next = words.begin();
  for (; next != words.end() && *next != "--"; ++next) {
    if (next->size() < 2 || !next->starts_with('-')) {
      if (arguments.operands.size() == syntax.operands) break;
      arguments.operands.push_back(*next);
      continue;
    }
    option_words.push_back(*next);
    const auto is_bare = [&](const Option& option) {
      return option.is_value_optional && option.names == *next;
    };
    if (std::ranges::any_of(options, is_bare)) {
      option_words.emplace_back();
    } else if (TRY(takes_next_word(options, *next))) {
      if (++next == words.end() || *next == "--")
        return Error{concat("option ", option_words.back(), " needs a value")};
      option_words.push_back(*next);
    } else if (next->starts_with("--") && next->find('=') + 1 == next->size()) {
      option_words.back().pop_back();  // CLI11 would take the next word for the empty value
      option_words.emplace_back();
    }
  }
  if (next != words.end() && *next == "--") ++next;
  arguments.command.assign(next, words.end());
  if (!option_words.empty())
    arguments.options = TRY(read_options(options, std::move(option_words)));
  return arguments;
}

std::string help_text(const Syntax& syntax) {
  return concat("Usage: ", syntax.usage, "\n\n", syntax.summary, "\n\nOptions:\n",
                describe_options(all_options(syntax)), "\nExample:\n  ", syntax.example, "\n");
}

Words Arguments::all_words() const {
  Words words = operands;
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

std::vector<Option> all_options(const Syntax& syntax) {
  std::vector<Option> options = syntax.options;
  options.push_back(kHelp);
  return options;
}

}  // namespace hold
