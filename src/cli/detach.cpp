#include "base/escape.hpp"
#include "cli/commands.hpp"
#include "cli/query.hpp"
#include "cli/request.hpp"
#include "detach/list_file.hpp"
#include "enforce/confinement.hpp"
#include "job/logout.hpp"
#include "job/runner.hpp"
#include "os/log.hpp"
#include "os/system.hpp"
#include "report/jobs.hpp"
#include "settings/settings.hpp"

// Detached jobs: submitting them, and the commands that come back to them.
namespace hold {
namespace {

Result<Requests> requests_of(const Description& description) {
  const std::vector<Option> known = kTake.syntax().options;
  Arguments arguments{.options = {}, .operands = {}, .command = description.words};
  for (const auto& [key, value] : description.options) {
    const auto option = std::ranges::find(known, key, &Option::key);
    if (option == known.end())
      return Error{concat("this version lacks the job's option '", key, "'")};
    arguments.options[option->key] = value;
  }
  return make_requests(Program::kHold, description.devices, arguments, TRY(Config::load()));
}

// What we fork afterwards is then safe from the end of the hold, lease or login that we run in.
Result<> leave_surroundings(const Settings& settings) {
  leave_cgroups_of_holds();
  return settings.outlive_logout ? outlive_logout() : Done{};
}

// A failure here must not look like a refusal, or a script would submit the jobs again.
void print_ids(const Batch& batch, const Batch::Run& run) {
  std::string text;
  for (const std::size_t index : run.indices) text += batch.id_of(index, run.number) + '\n';
  if (const Result<> printed = os::print(text); !printed)
    os::say(concat("queued as ", batch.id(), ", but ", printed.error().message));
}

Result<> check_options(const Arguments& arguments) {
  for (const char* key : {"reenter", "with_parent", "slurm"}) {
    if (!arguments.has(key)) continue;
    std::string flag = key;
    std::ranges::replace(flag, '_', '-');
    return Error{concat("--", flag, " does not go with --detach; leave one of them out")};
  }
  if (arguments.has("at") && (arguments.has("each") || arguments.has("after")))
    return Error{"--at books one job for a set time; leave out --each and --after"};
  if (contains(arguments.value("each").value_or(""), "\n"))
    return Error{"--each takes one list; join them with `cat a b | hold ... --each -`"};
  if (arguments.has("each") && arguments.has("result"))
    return Error{"--result keeps one record; for those of a sweep, use --notify 'cat >>FILE'"};
  const auto has_place = [](const std::string& word) { return contains(word, "{}"); };
  if (arguments.has("each") && !arguments.command.empty() &&
      std::ranges::none_of(arguments.command, has_place))
    return Error{"--each: the command has no {}; write it where each line is to go"};
  return {};
}

// They are data like the rest, but hard to see in an editor.
void warn_of_outer_blanks(const Words& lines) {
  const auto line =
      std::ranges::find_if(lines, [](const std::string& one) { return trim(one) != one; });
  if (line != lines.end())
    os::say(concat("--each: the line for job ", line - lines.begin() + 1,
                   " begins or ends with a blank, which the command gets too"));
}

Result<> add_earlier_jobs(Description& description, const std::string& list,
                          const JobStore& store) {
  for (const std::string_view word : split(list, '\n')) description.after_names.emplace_back(word);
  const auto earlier =
      store.select(description.after_names.empty() ? Words{""} : description.after_names);
  if (!earlier) return Error{"--after: " + earlier.error().message};
  for (const auto& [batch, indices] : *earlier) {
    if (indices.size() == batch.jobs().size()) description.after.push_back(batch.id());
    bool has_warned = false;
    for (const std::size_t index : indices) {
      if (indices.size() < batch.jobs().size()) description.after.push_back(batch.id_of(index));
      const JobRun& job = batch.job(index);
      if (job.has_ended() && job.state != JobState::kDone && !std::exchange(has_warned, true))
        os::say(concat("--after: ", batch.id_of(index), " of ", quoted_label(batch.head().label),
                       " has ended as ", job.state_name(), ", so this will not run"));
    }
  }
  return {};
}

constexpr std::string_view kNames =
    "name the jobs by id, label or pattern; `hold status` shows them (try -h)";

Syntax logs_syntax() {
  return {
      .usage = "hold logs [-f] ID|LABEL...",
      .summary = "Prints the stdout and stderr of detached jobs. Of several, each has a heading.",
      .example = "hold logs -f eval",
      .options = {{"follow", "-f,--follow", "", "Go on until they have ended"}},
      .operands = std::numeric_limits<std::size_t>::max()};
}

Result<Selections> jobs_asked_for(const Arguments& arguments) {
  if (arguments.all_words().empty()) return Error{std::string(kNames)};
  return TRY(JobStore::find(TRY(Config::load()))).select(arguments.all_words());
}

Result<Exit> run_logs(const Arguments& arguments) {
  return done(print_logs(TRY(jobs_asked_for(arguments)), arguments.has("follow")));
}

Syntax wait_syntax() {
  return {
      .usage = "hold wait ID|LABEL...",
      .summary =
          "Waits for detached jobs, and exits as the first of them that failed; with 75 if that\n"
          "never started. The latest run of each job counts.",
      .example = "hold wait 'lr-*' eval",
      .options = {kQuietOption},
      .operands = std::numeric_limits<std::size_t>::max()};
}

Result<Exit> run_wait(const Arguments& arguments) {
  return wait_for_jobs(TRY(jobs_asked_for(arguments)), arguments.has("quiet"));
}

Syntax rerun_syntax() {
  return {
      .usage = "hold rerun [ID|LABEL...] [--failed] [--lost]",
      .summary =
          "Queues detached jobs that have ended again, in their order, with their directory and\n"
          "environment. Without a name, --failed means the jobs of the last three days.",
      .example = "hold rerun lr --failed",
      .options = {{"failed", "--failed", "",
                   "Only those that failed, or were skipped after a failure"},
                  {"lost", "--lost", "",
                   "Only those that a kill, a reboot or a power cut has ended"}},
      .operands = std::numeric_limits<std::size_t>::max()};
}

// Returns how many it has queued.
Result<std::size_t> rerun(const JobStore& store, Selection& jobs,
                          const std::function<bool(const JobRun&)>& fits) {
  Description description = TRY(jobs.batch.description());
  description.options.erase("at");
  if (!os::is_directory(description.directory))
    return Error{concat("its directory ", description.directory, " is gone; make it again")};
  Batch::Run run = TRY(jobs.batch.begin_run(jobs.indices, fits));
  if (run.indices.empty()) return {0};
  TRY(start_runner(store, jobs.batch, description, run, requests_of));
  print_ids(jobs.batch, run);
  return run.indices.size();
}

// Nothing is queued unasked, but it is easy to forget the job that was to come next.
void mention_dependent_jobs(const JobStore& store, const Words& queued) {
  const auto was_queued = [&](const std::string& id) {
    return is_among(id.substr(0, Batch::kIdLength), queued);
  };
  const auto never_ran = [](const JobRun& job) {
    return job.state == JobState::kSkipped || job.state == JobState::kLost;
  };
  for (const Batch& batch : store.all()) {
    if (std::ranges::any_of(batch.head().after, was_queued) &&
        std::ranges::all_of(batch.jobs(), never_ran))
      os::say(concat(quoted_label(batch.head().label), " was to come after that; `hold rerun ",
                     batch.id(), "` queues it too"));
  }
}

Result<Exit> run_rerun(const Arguments& arguments) {
  const Words words = arguments.all_words();
  const bool is_filtered = arguments.has("failed") || arguments.has("lost");
  if (words.empty() && !is_filtered) return Error{concat("give --failed or --lost, or ", kNames)};
  const Config config = TRY(Config::load());
  const JobStore store = TRY(JobStore::find(config));
  Selections all =
      words.empty() ? store.by_pattern("*", JobStore::Uses::kAll) : TRY(store.select(words));
  // A job that is to come after another must find that one queued.
  std::ranges::sort(all, {}, [](const Selection& one) { return one.batch.head().submitted; });
  Words queued;
  JobTally named;
  Exit exit;
  for (Selection& jobs : all) {
    if (!words.empty()) named.add(jobs.batch, jobs.indices);
    const bool takes_failed = arguments.has("failed") && (!words.empty() || is_recent(jobs.batch));
    const auto fits = [&](const JobRun& job) {
      return job.has_ended() &&
             (!is_filtered || (job.state == JobState::kLost && arguments.has("lost")) ||
              (takes_failed &&
               (job.state == JobState::kFailed || job.state == JobState::kSkipped)));
    };
    if (std::ranges::none_of(jobs.indices,
                             [&](std::size_t index) { return fits(jobs.batch.job(index)); }))
      continue;
    if (queued.empty()) TRY(leave_surroundings(TRY(resolve_settings({"gpu", "gpu"}, config))));
    const Result<std::size_t> count = rerun(store, jobs, fits);
    if (count && *count > 0) queued.push_back(jobs.batch.id());
    if (!count)
      os::say(
          concat(quoted_label(jobs.batch.head().label), " is not queued: ", count.error().message));
    if (!count) exit.code = kExitRefused;
  }
  if (!queued.empty()) mention_dependent_jobs(store, queued);
  if (!queued.empty() || exit.code != 0) return exit;
  if (!is_filtered) return Error{"that has not ended; `hold wait` waits for it"};
  os::say(
      concat("there is no such job to run again", words.empty() ? "" : " among ", named.text()));
  return exit;
}

}  // namespace

Result<Exit> run_detached(const Words& devices, const Arguments& arguments, const Config& config) {
  TRY(check_options(arguments));
  const Requests requests = TRY(make_requests(Program::kHold, devices, arguments, config));
  const JobStore store = TRY(JobStore::find(config));
  Description description{.label = requests[0].label.value_or(""),
                          .devices = devices,
                          .submitted = wall_now(),
                          .command = shorten(shell_words(arguments.command), 200),
                          .directory = TRY(os::current_directory()),
                          .umask = os::own_umask(),
                          .words = arguments.command,
                          .environment = os::environment()};
  for (const auto& [key, value] : arguments.options) description.options.emplace(key, value);
  if (const auto list = arguments.value("after")) TRY(add_earlier_jobs(description, *list, store));
  if (const auto path = arguments.value("each")) {
    auto lines = read_list(*path);
    if (!lines) return Error{"--each: " + lines.error().message};
    description.lines = lines.take();
    warn_of_outer_blanks(description.lines);
    description.is_sweep = true;
    description.count = description.lines.size();
  }
  TRY(leave_surroundings(requests[0].settings));
  auto [batch, run] = TRY(store.add(description, name_of(requests[0].command[0])));
  // The config may have come through a pipe, and one job that does not wait needs no second
  // reading.
  const DetachedRequests source = [&](const Description& own) {
    return own.is_sweep || !own.after.empty() ? requests_of(own) : requests;
  };
  const Result<> started = start_runner(store, batch, description, run, source);
  started ? print_ids(batch, run) : batch.remove();
  return done(started);
}

const Command kLogs{"logs", "The output of detached jobs", logs_syntax, run_logs};
const Command kWait{"wait", "Waits for detached jobs, and exits as they did", wait_syntax,
                    run_wait};
const Command kRerun{"rerun", "Queues detached jobs again", rerun_syntax, run_rerun};

}  // namespace hold
