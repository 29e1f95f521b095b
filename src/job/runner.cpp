#include "job/runner.hpp"

#include <set>

#include "base/back_off.hpp"
#include "base/escape.hpp"
#include "base/limits.hpp"
#include "os/log.hpp"
#include "os/mark.hpp"
#include "os/system.hpp"
#include "request/environment.hpp"
#include "request/exit_code.hpp"

namespace hold {
namespace {

// How many of a sweep's jobs wait in the queue. Each start brings the next within milliseconds, so
// a few keep any pool busy, and the rest of the sweep takes no place from others.
constexpr std::size_t kWindow = 4;

constexpr std::string_view kQueued = "\n";  // any other answer is an error

class Runner {
 public:
  Runner(const JobStore& store, const RunContext& context, Batch::Run& run, os::Fd answer)
      : store_(store), context_(context), run_(run), answer_(std::move(answer)) {}

  void run() {
    if (!context_.description.after.empty()) {
      answer(kQueued);
      if (!await_earlier_jobs()) return;
    }
    const auto first = next_job();
    if (!first) return answer(kQueued);
    run_.indices.size() == 1 ? run_job(*first, [](JobState) {}) : run_sweep(*first);
  }

 private:
  void answer(std::string_view text) {
    if (answer_) os::write_all(answer_.get(), text);
    answer_.close();
  }

  // Unless it has been cancelled.
  std::optional<std::size_t> next_job() {
    context_.batch.read_journal();
    for (; next_ < run_.indices.size(); ++next_) {
      if (is_pending(run_.indices[next_])) return run_.indices[next_];
    }
    return std::nullopt;
  }

  bool is_pending(std::size_t index) const {
    const JobRun& job = context_.batch.job(index);
    return job.state == JobState::kPending && job.run == run_.number;
  }

  void end_the_rest(JobState state, std::optional<int> exit_code) {
    JobIndices rest;
    context_.batch.read_journal();
    std::ranges::copy_if(run_.indices, std::back_inserter(rest),
                         [this](std::size_t index) { return is_pending(index); });
    if (!rest.empty())
      best_effort(
          context_.batch.append(Journal::line(state, run_.number, rest, wall_now(), exit_code)));
  }

  // One that has been pruned had succeeded.
  bool await_earlier_jobs() {
    Selections earlier;
    for (const std::string& id : context_.description.after) {
      auto one = store_.by_id(id);
      if (!one && !one.failed_with(ENOENT)) return end_the_rest(JobState::kLost, {}), false;
      if (one) earlier.push_back(one.take());
    }
    for (const Instant began = now(); const auto first = next_job();) {
      for (Selection& one : earlier) {
        one.batch.refresh();
        std::erase_if(one.indices, [&](std::size_t index) {
          return one.batch.job(index).state == JobState::kDone;
        });
        const auto failed = std::ranges::find_if(
            one.indices, [&](std::size_t index) { return one.batch.job(index).has_ended(); });
        if (failed != one.indices.end()) return give_up(*first, one.batch, *failed), false;
      }
      std::erase_if(earlier, [](const Selection& one) { return one.indices.empty(); });
      if (earlier.empty()) return true;
      if (interruption(context_.events.wait(now() + poll_interval(now() - began)))) break;
    }
    return false;
  }

  // After a lost job we are lost too, so that `hold rerun --lost` queues both.
  void give_up(std::size_t first, const Batch& earlier, std::size_t index) {
    const JobRun& cause = earlier.job(index);
    const JobState state = cause.state == JobState::kLost ? JobState::kLost : JobState::kSkipped;
    DetachedJob job(context_, first, [](JobState) {});
    best_effort(job.begin());  // without a log, the journal still tells
    job.end_without_hold(
        state, std::nullopt,
        concat("not run: it is to come after ", quoted_label(earlier.head().label), ", whose job ",
               earlier.id_of(index), cause.state == JobState::kFailed ? " has " : " was ",
               cause.state_name()));
    end_the_rest(state, std::nullopt);
    job.notify();
  }

  // If the first is refused, so would the others be, and whoever submits them is still there to
  // hear.
  void run_job(std::size_t index, const std::function<void(JobState)>& tell) {
    DetachedJob& job = job_.emplace(context_, index, [&](JobState state) {
      answer(kQueued);
      tell(state);
    });
    Result<> held = job.begin();
    run_.lock.close();  // or the rest of a sweep would not count as lost once its runner is
    if (held) held = job.hold(!answer_);
    // A rerun that is refused is still to be made.
    const JobState refused = answer_ && run_.number > 1 ? JobState::kLost : JobState::kFailed;
    if (!held) job.end_without_hold(refused, kExitRefused, held.error().message);
    if (held || !answer_) return job.notify();
    end_the_rest(refused, kExitRefused);
    tell(JobState::kFailed);
    answer(held.error().message);
  }

  // A job is started once the one before it has its ticket, which keeps their order.
  void run_sweep(std::size_t first) {
    Result<os::Pipe> news = os::Pipe::open();
    if (!news) return answer(news.error().message);
    for (std::optional<std::size_t> next = first; next || !children_.empty();) {
      const bool has_room = !arriving_ && waiting_.size() < kWindow;
      const bool has_started = next && has_room && start_job(*next, *news);
      // Where no process can be started now, one can be once another has ended.
      const Instant retry = next && has_room && !has_started ? now() + 1s : kNever;
      if (interruption(context_.events.wait(retry, {news->reader.get()}))) return;
      if (!read_news(news->reader)) return;
      next = next_job();
    }
  }

  bool start_job(std::size_t index, os::Pipe& news) {
    const Result<Pid> child = os::fork_into([&] {
      os::leave_session();
      news.reader.close();  // or our writes would fill the pipe once the runner is gone
      const Pid own = os::own_pid();
      run_job(index, [&](JobState state) {
        os::write_all(news.writer.get(), concat(own, " ", JobRun{state}.state_name(), "\n"));
      });
    });
    if (!child) return false;
    answer_.close();
    children_.insert(*(arriving_ = *child));
    ++next_;
    return true;
  }

  // A line is a job's pid and its state. False if the first job has been refused.
  bool read_news(const os::Fd& news) {
    os::reap_children([this](Pid job, os::ExitStatus) {
      if (job == arriving_) arriving_.reset();
      waiting_.erase(job);
      children_.erase(job);
    });
    unread_ += os::read_available(news.get(), limits::kMiB);
    for (const std::string& line : take_whole_lines(unread_)) {
      const Pid job = parse_number<Pid>(leading_digits(line)).value_or(Pid{});
      if (line.ends_with("failed")) return false;
      if (job == arriving_) arriving_.reset();
      waiting_.erase(job);
      if (line.ends_with("queued") && children_.contains(job)) waiting_.insert(job);
    }
    return true;
  }

  const JobStore& store_;
  const RunContext& context_;
  Batch::Run& run_;
  os::Fd answer_;
  std::size_t next_ = 0;  // in the run's indices
  std::optional<DetachedJob> job_;
  std::set<Pid> children_;
  std::set<Pid> waiting_;
  std::optional<Pid> arriving_;
  std::string unread_;
};

// It is no part of a hold or a lease in which it was submitted.
Result<> take_on_surroundings(const Description& description) {
  os::leave_session();
  os::set_own_mark(os::kFollowUpMark);
  os::reset_signals();
  os::replace_environment(description.environment);
  drop_variables_of_outer_holds();
  os::set_umask(description.umask);
  return os::change_directory(description.directory);
}

}  // namespace

Result<> start_runner(const JobStore& store, Batch& batch, const Description& description,
                      Batch::Run& run, const DetachedRequests& requests) {
  os::Pipe answer = TRY(os::Pipe::open());
  TRY(os::fork_into([&] {
    os::let_go_of_descriptors(-1, {answer.writer.get(), run.lock.fd()});
    const Result<> ready = take_on_surroundings(description);
    Result<os::Events> events = ready ? os::Events::take_over_signals() : ready.error();
    if (!events) return void(os::write_all(answer.writer.get(), events.error().message));
    const RunContext context{batch, description, run.number, requests, *events};
    Runner runner(store, context, run, std::move(answer.writer));
    runner.run();
    store.prune();
    batch.sync();
  }));
  answer.writer.close();
  std::string text;
  os::read_all(answer.reader.get(), limits::kMiB, text);
  if (text == kQueued) return {};
  return Error{text.empty() ? "its process was killed before it had a ticket" : text};
}

}  // namespace hold
