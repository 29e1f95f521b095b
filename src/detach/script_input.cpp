#include "detach/script_input.hpp"

#include <algorithm>

namespace hold {
namespace {

using WordSpan = std::span<const std::string>;

// The lists have blanks between their words.
struct Interpreter {
  std::string_view names;            // without a version, as "python" for python3.11
  std::string_view program_letters;  // short options that give the program, or need none
  std::string_view program_options;  // long ones that do
  std::string_view value_letters;    // short options that take the rest of the word, or the next
  std::string_view value_options{};  // long ones that take the next word
  std::string_view stdin_letters{};  // short options that mean stdin, whatever follows
  std::string_view stdin_options{};  // long ones that do
};

constexpr Interpreter kShell{"sh bash dash zsh ksh mksh ash rbash csh tcsh fish",
                             "c",
                             "--command",
                             "oO",
                             "--rcfile --init-file",
                             "s"};
constexpr std::array kInterpreters{
    kShell,
    Interpreter{"python pypy ipython", "cmVh", "", "WX"},
    Interpreter{"perl", "eEvVh", "", "IMmF"},
    Interpreter{"ruby", "eh", "", "IrCE"},
    Interpreter{"node nodejs", "epvh", "--eval --print --test --run", "r", "--require --import"},
    Interpreter{"R", "ef", "--file", "dg", "", "", "--args"},
    Interpreter{"Rscript julia lua luajit", "eEv", "--eval", "tpl"},
    Interpreter{"php", "rfvhim", "", "dc"}};

// Programs that run the rest of their command line, and the words that stand between.
constexpr std::string_view kLaunchers =
    "env uv poetry pipenv pixi conda mamba micromamba bundle sudo nice ionice nohup setsid stdbuf "
    "time timeout taskset numactl chrt busybox run exec";

bool is_listed(std::string_view word, std::string_view list) {
  return std::ranges::count(split(list, ' '), word) > 0;
}

const Interpreter* interpreter_named(const std::string& word) {
  std::string name = name_of(word);
  name.erase(name.find_last_not_of("0123456789.") + 1);
  const auto* found = std::ranges::find_if(
      kInterpreters, [&](const Interpreter& one) { return is_listed(name, one.names); });
  return found == kInterpreters.end() ? nullptr : found;
}

bool has_no_script(const Interpreter& interpreter, WordSpan arguments) {
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    const std::string& word = arguments[at];
    if (word == "-" || is_listed(word, interpreter.stdin_options)) return true;
    if (word == "--") return at + 1 == arguments.size() || arguments[at + 1] == "-";
    if (word.starts_with("--")) {
      const std::string name = word.substr(0, word.find('='));
      if (is_listed(name, "--version --help") || is_listed(name, interpreter.program_options))
        return false;
      if (is_listed(word, interpreter.value_options)) ++at;
      continue;
    }
    if (!word.starts_with('-') && !word.starts_with('+')) return false;
    const std::size_t value = word.find_first_of(interpreter.value_letters);
    const std::string_view letters = std::string_view(word).substr(0, value);
    if (letters.find_first_of(interpreter.program_letters) != std::string_view::npos) return false;
    if (letters.find_first_of(interpreter.stdin_letters) != std::string_view::npos) return true;
    if (value == word.size() - 1) ++at;
  }
  return true;
}

// An option, its value, an assignment or a number.
bool may_belong_to_launcher(WordSpan command, std::size_t at) {
  const std::string& word = command[at];
  return is_listed(name_of(word), kLaunchers) || contains(word, "=") ||
         (at > 0 && (word.starts_with('-') || command[at - 1].starts_with('-') ||
                     !leading_digits(word).empty()));
}

InputNeed need_of_words(WordSpan command);

// It knows no quoting, so it may miss an interpreter.
bool shell_text_reads_a_script(std::string text) {
  if (contains(text, "<")) return false;
  std::ranges::replace_if(
      text, [](char c) { return c == ';' || c == '&'; }, '\n');
  return std::ranges::any_of(split(text, '\n'), [](std::string_view line) {
    const auto words = split(line.substr(0, line.find_first_of("|>")), ' ');
    return need_of_words(Words(words.begin(), words.end())) == InputNeed::kScript;
  });
}

InputNeed need_of_words(WordSpan command) {
  for (std::size_t at = 0; at < command.size(); ++at) {
    const WordSpan rest = command.subspan(at + 1);
    if (command[at] == "run" && at > 0 && !rest.empty() && rest.back() == "-" &&
        name_of(command[at - 1]) == "uv")
      return InputNeed::kScript;
    const Interpreter* interpreter = interpreter_named(command[at]);
    if (interpreter != nullptr && has_no_script(*interpreter, rest)) return InputNeed::kScript;
    if (interpreter != nullptr && interpreter->names == kShell.names) {
      const auto text = std::ranges::find_if(
          rest, [](const std::string& word) { return !word.starts_with('-'); });
      if (text != rest.end() && shell_text_reads_a_script(*text)) return InputNeed::kLikely;
    }
    if (!may_belong_to_launcher(command, at)) break;
  }
  return InputNeed::kUnknown;
}

bool names_stdin(const std::string& word) {
  return contains(word, "/dev/stdin") || word.ends_with("/dev/fd/0") ||
         word.ends_with("/proc/self/fd/0");
}

}  // namespace

InputNeed input_need_of(const Words& command) {
  const InputNeed need = need_of_words(command);
  const bool is_named = std::ranges::any_of(command, names_stdin);
  return need == InputNeed::kUnknown && is_named ? InputNeed::kLikely : need;
}

}  // namespace hold
