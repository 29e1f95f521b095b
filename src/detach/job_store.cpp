#include "detach/job_store.hpp"

#include "base/escape.hpp"
#include "base/limits.hpp"
#include "os/dir.hpp"
#include "os/system.hpp"
#include "settings/settings.hpp"

namespace hold {
namespace {

// A loop that submits short jobs under one label is one use of it, and the next evening's another.
constexpr Duration kPauseBetweenUses = 1min;

bool is_a_batch_id(std::string_view name) {
  return name.size() == Batch::kIdLength &&
         name.find_first_not_of(Batch::kIdLetters) == std::string_view::npos;
}

std::string random_batch_id() {
  std::string id;
  for (std::uint64_t bits = os::random_number(); id.size() < Batch::kIdLength;
       bits /= Batch::kIdLetters.size())
    id += Batch::kIdLetters[bits % Batch::kIdLetters.size()];
  return id;
}

// A sweep is no such loop, and whoever has cancelled a job begins anew.
Duration pause_after(const Batch& batch) {
  const auto is_cancelled = [](const JobRun& job) { return job.state == JobState::kCancelled; };
  return batch.head().is_sweep || std::ranges::any_of(batch.jobs(), is_cancelled)
             ? Duration::zero()
             : kPauseBetweenUses;
}

Selections select_jobs(std::vector<Batch> batches, JobStore::Uses uses) {
  struct Use {
    WallTime began;
    WallTime ended{};
    Duration pause{};
  };
  std::map<std::string, Use> latest;
  for (const Batch& batch : batches) {
    Use& use = latest[batch.head().label];
    if (batch.head().submitted - use.pause > use.ended) use = {batch.head().submitted};
    use.ended = std::max(use.ended, batch.end_of_first_run());
    use.pause = pause_after(batch);
  }
  Selections found;
  for (Batch& batch : batches) {
    if (uses == JobStore::Uses::kLatest &&
        batch.head().submitted < latest[batch.head().label].began)
      continue;
    JobIndices indices = batch.all();
    found.push_back({std::move(batch), std::move(indices)});
  }
  return found;
}

bool has_succeeded(const Batch& batch) {
  return std::ranges::all_of(batch.jobs(),
                             [](const JobRun& job) { return job.state == JobState::kDone; });
}

// A job that has been pruned counts as a success for those that are to come after it.
Words ids_awaited_by(const std::vector<Batch>& batches) {
  Words ids;
  for (const Batch& batch : batches) {
    for (const std::string& id : batch.head().after) ids.push_back(id.substr(0, Batch::kIdLength));
  }
  return ids;
}

// Whoever can write there could have us run a command.
bool is_private(const std::string& folder) {
  const auto info = os::info_of(folder);
  return info && info->owner == os::own_uid() && (info->mode & 022U) == 0;
}

// Below a folder like /tmp, nothing may be as open as that. In a home, it is as the home is.
Result<> make_parents(const std::string& path) {
  const std::string parent = parent_of(path);
  if (parent == path || os::is_directory(parent)) return {};
  TRY(make_parents(parent));
  if ((TRY(os::info_of(parent_of(parent))).mode & 002U) != 0)
    best_effort(os::make_private_directory(parent));  // another may have been faster
  TRY(os::Dir::open_or_create(parent));
  return {};
}

void merge(Selection one, Selections& all) {
  const auto same = std::ranges::find(all, one.batch.id(),
                                      [](const Selection& other) { return other.batch.id(); });
  if (same == all.end()) return all.push_back(std::move(one));
  JobIndices both;
  std::ranges::set_union(same->indices, one.indices, std::back_inserter(both));
  same->indices = std::move(both);
}

}  // namespace

// Under sudo, HOME is often another account's.
Result<JobStore> JobStore::find(const Config& config) {
  const Settings settings = TRY(resolve_settings({"gpu", "gpu"}, config));
  if (settings.jobs_dir) return JobStore(*settings.jobs_dir, settings.keep_logs);
  const auto home = os::home_directory();
  if (!home) return Error{"this account has no home for its jobs; set HOLD_JOBS_DIR"};
  const auto info = os::info_of(*home);
  const std::string name =
      info && info->owner != os::own_uid() ? concat("jobs-", os::own_uid()) : "jobs";
  const std::string state = os::variable("XDG_STATE_HOME").value_or(path_in(*home, ".local/state"));
  return JobStore(path_in(os::absolute(state), "hold/" + name), settings.keep_logs);
}

Result<std::pair<Batch, Batch::Run>> JobStore::add(Description& description,
                                                   std::string_view program) const {
  const auto create = [&]() -> Result<std::pair<Batch, Batch::Run>> {
    if (!os::is_directory(path_)) {
      TRY(make_parents(path_));
      if (auto made = os::make_private_directory(path_); !made && !made.failed_with(EEXIST))
        return made.error();
    }
    if (!is_private(path_)) return Error{path_ + " is another account's, or others can write it"};
    for (const bool has_label = !description.label.empty();;) {
      const std::string id = random_batch_id();
      if (!has_label)
        description.label = concat(shorten(program, limits::kLabelInFileName), "-", id);
      auto batch = Batch::create(path_in(path_, id), description);
      if (!batch.failed_with(EEXIST)) return batch;
    }
  };
  auto batch = create();
  if (batch) return batch;
  return Error{concat("no log can be kept, so nothing is queued: ", batch.error().message,
                      " (HOLD_JOBS_DIR names another folder)")};
}

std::vector<Batch> JobStore::batches_where(const std::function<bool(const Batch&)>& fits) const {
  std::vector<Batch> batches;
  for (const std::string& name : is_private(path_) ? os::list_directory(path_) : Words{}) {
    auto batch = is_a_batch_id(name) ? Batch::open(path_in(path_, name)) : Error{};
    if (batch && fits(*batch)) batches.emplace_back(batch.take()).refresh();
  }
  std::ranges::sort(batches, {}, [](const Batch& one) { return one.head().submitted; });
  return batches;
}

std::vector<Batch> JobStore::all() const {
  return batches_where([](const Batch&) { return true; });
}

Result<Selection> JobStore::by_id(std::string_view id) const {
  const std::string_view name = id.substr(0, Batch::kIdLength);
  if (!is_a_batch_id(name) || !is_private(path_)) return Error{"", ENOENT};
  Batch batch = TRY(Batch::open(path_in(path_, name)));
  auto indices = batch.jobs_named(id);
  if (!indices) return Error{"", ENOENT};
  batch.refresh();
  return Selection{std::move(batch), std::move(*indices)};
}

Selections JobStore::by_name(const std::string& word, Uses uses) const {
  if (auto one = by_id(word)) return {one.take()};
  const auto has_label = [&](const Batch& batch) { return batch.head().label == word; };
  std::vector<Batch> batches = batches_where([&](const Batch& batch) {
    return has_label(batch) ||
           (word.size() >= limits::kShortestIdPrefix && batch.id().starts_with(word));
  });
  if (std::ranges::none_of(batches, has_label))
    return batches.size() == 1 ? select_jobs(std::move(batches), Uses::kAll) : Selections{};
  std::erase_if(batches, std::not_fn(has_label));
  return select_jobs(std::move(batches), uses);
}

Selections JobStore::by_pattern(const std::string& pattern, Uses uses) const {
  return select_jobs(
      batches_where([&](const Batch& batch) { return matches(pattern, batch.head().label); }),
      uses);
}

Result<Selections> JobStore::select(const Words& words) const {
  Selections all;
  for (const std::string& word : words) {
    Selections found = by_name(word, Uses::kLatest);
    if (found.empty()) found = by_pattern(word, Uses::kLatest);
    if (const auto one = found.empty() ? by_id(word) : Error{"", ENOENT};
        !one && !one.failed_with(ENOENT))
      return Error{concat(word, ": ", one.error().message)};
    if (found.empty())
      return Error{concat("no detached job of this account has the id or label ",
                          quoted_label(word), "; `hold status` shows the recent ones")};
    for (Selection& one : found) merge(std::move(one), all);
  }
  return all;
}

void JobStore::prune() const {
  std::optional<Words> awaited;  // found only once something is old enough
  for (const std::string& name : keep_ == kForever ? Words{} : os::list_directory(path_)) {
    const std::string path = path_in(path_, name);
    const auto info = is_a_batch_id(name) ? os::info_of(path + "/journal") : Error{};
    if (!info || wall_now() - info->modified <= keep_) continue;
    auto batch = Batch::open(path);
    // What a submission has left that was killed before it had printed an id.
    if (batch.failed_with(ENOENT) && wall_now() - info->modified > 24h) os::remove_folder(path);
    if (!batch) continue;
    batch->read_journal();
    if (!awaited && !has_succeeded(*batch)) awaited = ids_awaited_by(all());
    if (has_succeeded(*batch) || !is_among(name, *awaited)) batch->remove_if_over();
  }
}

}  // namespace hold
