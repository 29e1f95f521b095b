#include "os/group_signals.hpp"

#include "os/children.hpp"
#include "os/process.hpp"
#include "os/system.hpp"
#include "support/box.hpp"

namespace hold::test {
namespace {

TEST(GroupSignals, AHelperThatWasStoppedForgetsAllThatItWasTold) {
  const os::GroupSignals signals;
  const os::Process helper = os::Process::find(os::own_pid())->children().back();
  helper.signal(SIGSTOP);
  await("its stop", [&] { return os::Process::find(helper.pid)->is_stopped(); });
  for (const int signal : {SIGUSR1, SIGRTMAX}) {
    helper.signal(signal);
    EXPECT_TRUE(signals.has_seen(signal));
    signals.forget(signal);
  }
  helper.signal(SIGCONT);
  await("both to go", [&] { return !signals.has_seen(SIGUSR1) && !signals.has_seen(SIGRTMAX); });
  os::end_helpers();
}

}  // namespace
}  // namespace hold::test
