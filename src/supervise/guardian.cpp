#include "supervise/guardian.hpp"

#include <cstring>

#include "base/escape.hpp"
#include "base/limits.hpp"
#include "os/log.hpp"

namespace hold {
namespace {

// The verdict is one write that a pipe always has room for: this, and then a text.
struct VerdictHead {
  bool failed;
  Ending::Cause cause;
  os::ExitStatus payload;
  int signal;
};
constexpr std::size_t kLongestVerdict = 4 * limits::kKiB;

std::string encode(const Result<Ending>& result) {
  const Ending ending = result ? *result : Ending{.cause = {}, .reason = result.error().message};
  const VerdictHead head{!result, ending.cause, ending.payload, ending.signal};
  std::string bytes(sizeof head, '\0');
  std::memcpy(bytes.data(), &head, sizeof head);
  return bytes + shorten(ending.reason, kLongestVerdict - sizeof head);
}

std::optional<Result<Ending>> decode(std::string_view bytes) {
  VerdictHead head{};
  if (bytes.size() < sizeof head) return std::nullopt;
  std::memcpy(&head, bytes.data(), sizeof head);
  const std::string text(bytes.substr(sizeof head));
  if (head.failed) return Error{text};
  return Ending{head.cause, head.payload, head.signal, text};
}

}  // namespace

Result<Guardian> Guardian::start(os::Events& events, const Work& work) {
  Tree tree;
  os::Pipe verdict = TRY(os::Pipe::open());
  const Pid pid = TRY(os::fork_into([&] {
    verdict.reader.close();
    os::block_job_control();
    os::never_wait_for_stderr();
    events.set_lifeline(verdict.writer.get());
    os::write_all(verdict.writer.get(), encode(work()));  // if that fails, nobody is left to tell
    os::flush_stderr();
  }));
  tree.watch(pid);
  return Guardian(events, std::move(tree), pid, std::move(verdict.reader));
}

std::optional<Result<Ending>> Guardian::collect(Duration patience) {
  tree_.reap();
  if (!tree_.watched_status()) {
    os::continue_if_stopped(pid_);  // stopped, it could enforce no limit and release nothing
    return std::nullopt;
  }
  if (auto result = decode(os::read_available(verdict_.get(), kLongestVerdict))) return result;
  died_ = true;
  const bool all_ended = tree_.kill(events_, patience).empty();
  return Ending{.cause = all_ended ? Ending::Cause::kLost : Ending::Cause::kSurvivors,
                .reason = concat("its guardian (pid ", pid_, ") died")};
}

Result<Ending> Guardian::attend(Duration patience) {
  for (;;) {
    const os::Event event = events_.wait(kNever);
    if (event.kind == os::Event::Kind::kSignal) relay(event.signal);
    if (event.kind != os::Event::Kind::kChild) continue;
    if (auto result = collect(patience)) return std::move(*result);
  }
}

}  // namespace hold
