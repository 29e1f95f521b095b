#include "cli/request.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "keeper/plan.hpp"
#include "os/log.hpp"
#include "settings/settings.hpp"

namespace hold {
namespace {

bool is_assignment(std::string_view word) {
  const std::size_t name_end =
      word.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789");
  return name_end != std::string_view::npos && name_end > 0 && word[name_end] == '=' &&
         leading_digits(word).empty();
}

Result<> take_command(Request& request, const Words& words) {
  const auto first = std::ranges::find_if_not(words, is_assignment);
  request.assignments.assign(words.begin(), first);
  request.command.assign(first, words.end());
  if (!request.command.empty()) return {};
  const std::string device = request.is_script() ? "" : " " + request.where.device;
  const std::string in_config =
      request.program == Program::kKeeper
          ? concat(", or set `command` under [keeper.", request.where.device, "]")
          : "";
  return Error{concat("no command given; write ", os::program_name(), device, " -- COMMAND",
                      in_config, " (try -h)")};
}

Result<> take_label(Request& request, const std::optional<std::string>& label) {
  if (label && label->size() > limits::kLabel) {
    return Error{concat("the label has ", label->size(), " bytes, and the limit is ",
                        limits::kLabel, "; shorten it")};
  }
  if (label && !label->empty()) request.label = label;
  return {};
}

}  // namespace

Option option_for(std::string_view key) {
  const Setting& setting = *find_setting(key);
  return {setting.key, setting.flag, setting.value_name, setting.help, setting.is_list()};
}

Result<Request> make_request(Program program, const std::string& device, const Arguments& arguments,
                             const Config& config) {
  Request request;
  request.program = program;
  request.where.device = device;
  if (const auto queue = arguments.value("queue"); queue && !queue->empty())
    request.where.queue = queue;
  request.reenter = arguments.has("reenter");
  if (arguments.has("verbose")) request.verbosity = Verbosity::kVerbose;
  if (arguments.has("quiet")) request.verbosity = Verbosity::kQuiet;
  if (program != Program::kKeeper) TRY(take_command(request, arguments.command));
  TRY(take_label(request, arguments.value("label")));

  request.paths = TRY(resolve_paths(request.where));
  SettingsQuery query{.device = request.paths.device,
                      .asked_as = device,
                      .first_profile = request.is_script() ? Profile::kFleet : Profile::kPlain,
                      .for_keeper = program == Program::kKeeper,
                      .flags = arguments.options};
  if (arguments.has("no_wait")) query.flags.insert_or_assign("wait", std::string("0"));
  request.settings = TRY(resolve_settings(query, config));
  if (program == Program::kKeeper)
    TRY(take_command(request, TRY(server_command(arguments.command, request.settings))));
  return request;
}

}  // namespace hold
