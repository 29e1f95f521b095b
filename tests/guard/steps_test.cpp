#include <linux/bpf.h>
#include <sys/syscall.h>

#include "base/time.hpp"
#include "support/guarded.hpp"
#include "support/stepper.hpp"

namespace hold::test {
namespace {

#ifdef SYS_mkdir
constexpr std::array kChanges{SYS_sendto, SYS_write, SYS_mkdir, SYS_rmdir};
#else
constexpr std::array kChanges{SYS_sendto, SYS_write, SYS_mkdirat, SYS_unlinkat};
#endif

// The guard is killed at the first call by which it changes anything for a hold, in the next run at
// the second, and so on. It is started again, as systemd would.
class EveryStepOfTheGuard : public Guarded {
 protected:
  static bool changes_anything(const Stepper::Step& step) {
    if (step.call == SYS_bpf)
      return step.first_argument == BPF_MAP_UPDATE_ELEM ||
             step.first_argument == BPF_MAP_DELETE_ELEM;
    return std::ranges::count(kChanges, step.call) > 0;
  }

  // Returns whether it got as far as that step.
  bool kill_at(int target) {
    kill_guard();
    guard = &start("hold-guard", Stepper::install);
    Stepper stepper(guard->pid());
    const auto serve_until = [&](const std::function<bool()>& is_over,
                                 const Stepper::Action& action) {
      for (const Instant limit = now() + 30s; !is_over() && now() < limit;) stepper.serve(action);
    };
    Child& ready = start("sh -c 'until hold-guard on; do :; done; hold-guard on'");
    serve_until([&] { return ready.has_ended(); }, nullptr);

    Child& hold =
        start(as(kAlice) + "hold npu --settle 0 --grace 0 -- sh -c 'opens; " + sudo() + "stray'");
    int step = 0;
    serve_until([&] { return step > target || hold.has_ended(); },
                [&](const Stepper::Step& at) {
                  if (at.pid == guard->pid() && changes_anything(at) && step++ == target)
                    guard->signal(SIGKILL);
                  return 0;
                });
    kill_guard();
    EXPECT_EQ(opened(as(kAlice)), "");
    start_guard();
    EXPECT_THAT(hold.wait(),
                testing::AnyOf(Exits(2, {"not running"}),
                               AllOf(Exits(0), testing::Field(&Output::out, "accel0\n"))));
    EXPECT_THAT(run("hold npu -- job next"), Exits(0));
    EXPECT_THAT(cgroups_of_holds(), IsEmpty());
    return step > target;
  }
};

TEST_F(EveryStepOfTheGuard, AKillLetsNobodyInAndLeavesNothing) {
  if (!Stepper::is_available()) GTEST_SKIP() << "needs seccomp's user notifications";
  enforce();
  env.erase("WITNESS");
  run("cp " STRAY " bin");
  int target = 0;
  while (kill_at(target) && !HasFailure()) ++target;
  EXPECT_GT(target, 15);
}

}  // namespace
}  // namespace hold::test
