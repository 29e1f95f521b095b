#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "cli/commands.hpp"
#include "request/exit_code.hpp"

namespace hold {

// `--man` and `--completion SHELL`, made from the same tables as `--help`.
Result<Exit> print_for_installer(const Command& command, std::span<const std::string> words);

std::string man_page(const Command& command);
Result<std::string> completion_script(const Command& command, std::string_view shell);

// "hold" for the main command, "hold-status" for `hold status`.
std::string page_name(const Command& command);
// Only the main command has any.
std::span<const Command* const> subcommands_of(const Command& command);

}  // namespace hold
