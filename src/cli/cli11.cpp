#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "cli/arguments.hpp"

namespace hold {
namespace {

std::vector<CLI::Option*> declare(CLI::App& app, const std::vector<Option>& options) {
  app.set_help_flag();
  std::vector<CLI::Option*> declared;
  for (const Option& option : options) {
    const std::string names(option.names);
    CLI::Option* added = option.value_name.empty()
                             ? app.add_flag(names)
                             : app.add_option(names)->type_name(std::string(option.value_name));
    if (option.is_value_optional) added->option_text(concat("[=", option.value_name, "]"));
    added->description(std::string(option.help));
    declared.push_back(added->multi_option_policy(CLI::MultiOptionPolicy::TakeLast));
  }
  return declared;
}

}  // namespace

Result<std::map<std::string_view, std::string>> read_options(const std::vector<Option>& options,
                                                             Words words) {
  CLI::App app;
  const auto declared = declare(app, options);
  std::ranges::reverse(words);
  try {
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    return Error{error.what()};
  }
  std::map<std::string_view, std::string> values;
  for (std::size_t index = 0; index < options.size(); ++index) {
    const auto& given = declared[index]->results();
    if (!given.empty())
      values[options[index].key] = options[index].is_list ? join(given, "\n") : given.back();
  }
  return values;
}

std::string describe_options(const std::vector<Option>& options) {
  CLI::App app;
  CLI::Formatter formatter;
  formatter.column_width(24);
  std::string text;
  for (const CLI::Option* option : declare(app, options))
    text += formatter.make_option(option, false);
  return text;
}

}  // namespace hold
