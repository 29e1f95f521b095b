#include "admin/release.hpp"
#include "base/escape.hpp"
#include "cli/commands.hpp"
#include "cli/request.hpp"
#include "device/masks.hpp"
#include "job/lease.hpp"
#include "os/mounts.hpp"
#include "settings/devices.hpp"

namespace hold {
namespace {

Syntax acquire_syntax() {
  return {.usage = "hold acquire DEVICES --pid PID [OPTIONS]",
          .summary =
              "Waits its turn, and leaves a lease: a hold that lasts until `hold release`, the end "
              "of PID\nor its time limit. Prints lines for eval, or `false` if it fails.",
          .example = "eval \"$(hold acquire npu --pid $$ -t 1h)\"",
          .options = {{"pid", "--pid", "PID", "The lease ends with this process"},
                      {"sweep", "--sweep", "",
                       "At its end, also end the processes that were started under it"},
                      {"sweep_by", "--sweep-by", "NAME=VALUE",
                       "--sweep, and also end the processes with this variable"},
                      {"env_file", "--env-file", "FILE",
                       "Also append the variables there, as NAME=value"},
                      option_for("time"),
                      option_for("wait"),
                      kNoWaitOption,
                      kLabelOption,
                      option_for("priority"),
                      option_for("count"),
                      option_for("member"),
                      option_for("need_memory"),
                      option_for("grace"),
                      option_for("spare"),
                      kResultOption,
                      kQuietOption,
                      kVerboseOption},
          .operands = 1};
}

// A file of variables cannot unset one. AMD's further masks choose among what the first has left,
// and some programs take an empty one for no card, so they get all of those.
std::string as_good_as_unset(const std::string& name, const Words& variables) {
  const std::string first =
      concat(value_after(join(variables, "\n"), "ROCR_VISIBLE_DEVICES=").value_or(""));
  Words all;
  while (is_a_mask(name) && all.size() < split(first, ',').size())
    all.push_back(concat(all.size()));
  return concat(name, "=", join(all, ","));
}

[[gnu::cold]] Result<Exit> run_acquire(const Arguments& arguments) {
  const auto pid = parse_number<Pid>(arguments.value("pid").value_or(""));
  if (arguments.operands.empty() || !arguments.command.empty() || pid.value_or(Pid{}) <= Pid{})
    return Error{
        "name the devices and a process, and no command: hold acquire npu --pid $$ (try -h)"};
  const Config config = TRY(Config::load());
  Arguments as_a_hold = arguments;
  as_a_hold.command = {"lease", concat(*pid)};
  Requests requests = TRY(make_requests(
      Program::kHold, TRY(known_devices_in(arguments.operands[0], config)), as_a_hold, config));
  const auto env_marker = arguments.value("sweep_by");
  if (env_marker && (!contains(*env_marker, "=") || env_marker->ends_with('=')))
    return Error{"--sweep-by takes a variable with its value, such as JOB_ID=42"};
  for (Request& request : requests) {
    request.lease = {*pid, arguments.has("sweep") || env_marker,
                     env_marker ? Words{*env_marker} : Words{}};
    request.settings.retry = 0;
  }
  if (const auto path = arguments.value("env_file"))
    TRY(os::require_replaceable(os::absolute(*path)));
  const Acquired acquired = TRY(acquire_lease(std::move(requests)));
  std::string script;
  std::string plain;
  for (const std::string& entry : acquired.variables) {
    const std::size_t equals = entry.find('=');
    const bool is_set = equals != std::string::npos;
    script += is_set ? concat("export ", entry.substr(0, equals + 1),
                              shell_words(Words{entry.substr(equals + 1)}), "\n")
                     : concat("unset ", entry, "\n");
    plain += (is_set ? entry : as_good_as_unset(entry, acquired.variables)) + '\n';
  }
  const auto hand_over = [&]() -> Result<> {
    if (const auto path = arguments.value("env_file")) {
      TRY(os::require_answer(*path));
      TRY(TRY(os::open_to_append(*path)).write(plain));
    }
    return os::print(script);
  };
  const Result<> handed_over = hand_over();
  if (handed_over) return acquired.exit;
  if (const auto id = value_after(plain, "HOLD_ID="))
    best_effort(release_lease(std::string(*id), config));
  return handed_over.error();
}

}  // namespace

const Command kAcquire{"acquire", "Takes a lease, which spans several commands", acquire_syntax,
                       run_acquire, "false\n"};

}  // namespace hold
