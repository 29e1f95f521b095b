#include "supervise/guardian.hpp"

#include <cstring>

#include "base/escape.hpp"
#include "base/limits.hpp"
#include "os/log.hpp"
#include "os/system.hpp"

namespace hold {
namespace {

// The verdict is one write that a pipe always has room for: this, and then a text.
struct VerdictHead {
  bool failed;
  int error_code;
  Ending::Cause cause;
  os::ExitStatus payload;
  int signal;
  bool cleanup_failed;
};
constexpr std::size_t kLongestVerdict = 4 * limits::kKiB;

std::string encode(const Result<Ending>& result) {
  const Ending ending = result ? *result : Ending{.cause = {}, .reason = result.error().message};
  const VerdictHead head{!result,        result.error().code, ending.cause,
                         ending.payload, ending.signal,       ending.cleanup_failed};
  std::string bytes(sizeof head, '\0');
  std::memcpy(bytes.data(), &head, sizeof head);
  return bytes + shorten(ending.reason, kLongestVerdict - sizeof head);
}

std::optional<Result<Ending>> decode(std::string_view bytes) {
  VerdictHead head{};
  if (bytes.size() < sizeof head) return std::nullopt;
  std::memcpy(&head, bytes.data(), sizeof head);
  const std::string text(bytes.substr(sizeof head));
  if (head.failed) return Error{text, head.error_code};
  return Ending{head.cause, head.payload, head.signal, text, head.cleanup_failed};
}

}  // namespace

Result<Guardian> Guardian::start(os::Events& events, const Words& spare, const Work& work) {
  Tree tree(spare);
  os::Pipe verdict = TRY(os::Pipe::open());
  os::continue_on_news_from(verdict.reader);  // if it is killed, ending the tree falls to us
  const Pid parent = os::own_pid();
  const Pid pid = TRY(os::fork_into([&] {
    events.tie_to(parent);
    os::never_wait_for_stderr();
    const Result<Ending> result = work();
    os::call_off_continuing(verdict.reader);
    os::write_all(verdict.writer.get(), encode(result));  // if that fails, nobody is left to tell
    os::end_helpers();
    // Otherwise our parent still has its place in the queue, and must not be kept waiting.
    if (result && !result->never_started()) os::flush_stderr();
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
  in_charge_ = std::make_unique<os::Unstoppable>();
  survivors_ = tree_.kill(patience);
  suspects_ = tree_.unexplained();
  return Ending{.cause = survivors_.empty() ? Ending::Cause::kLost : Ending::Cause::kSurvivors,
                .reason = concat("its guardian (pid ", pid_, ") died")};
}

Result<Ending> Guardian::attend(Duration patience) {
  for (;;) {
    const os::Event event = events_.wait(kNever);
    if (event.kind == os::Event::Kind::kSignal) relay(event.signal);

    if (!interrupted_) interrupted_ = interruption(event);
    if (event.kind != os::Event::Kind::kChild) continue;
    if (auto result = collect(patience)) return std::move(*result);
  }
}

}  // namespace hold
