#include "support/rig.hpp"

namespace hold::test {
namespace {

class Slurm : public Rig {
 protected:
  Slurm() { env.erase("WITNESS"); }

  // A scene fails at its first command that does.
  Output play(const std::string& scene, const std::string& variables = "") {
    write("scene",
          "trap 'echo \"failed: $BASH_COMMAND\" >&2' ERR\nawait() { until eval \"$1\"; do "
          "((SECONDS < 100)); sleep 0.05; done; }\n" +
              scene);
    return run(variables + HOLD_SOURCE "/tools/with-slurm scene");
  }
};

TEST_F(Slurm, AHoldRunsOnTheChosenNodeWithItsStdinCodeAndCancel) {
  NEEDS_SLURM();
  const Output output = play(R"sh(
    echo in | hold npu --slurm=second -l 'my run' -t 5m -- sh -c 'cat; squeue -ho "%j %l %b %N"; exit 7' || echo "code $?"
    on two hold history npu --json | grep -c '"my run"'
    on one hold history npu --json | grep -c '"my run"' || true

    # Slurm signals the whole step, so TERM may come twice, and to the child first.
    hold npu --slurm=second -- sh -c 'trap "exit 3" TERM; job a stay & while :; do sleep 0.1; done' & first=$!
    await 'grep -q "start a" journal'
    hold npu --slurm -- sh -c 'echo $SLURMD_NODENAME'
    hold npu --slurm=second -w 1 -- job never || echo "code $?"
    hold npu --slurm=second -- job never & second=$!
    await 'squeue -ht PENDING | grep -q .'
    kill $second; wait $second || true
    kill $first; wait $first || echo "code $?"
    await '[[ ! $(squeue -h) ]]'
    on two hold status npu)sh",
                             "PROLOG=no ");
  EXPECT_THAT(output, Exits(0));
  EXPECT_THAT(lines_of(output.out),
              ElementsAre("in", testing::MatchesRegex("my run 6:00 gres.npu:1 two"), "code 7", "1",
                          "0", "one", "code 75", "code 3", "npu: free"));
  EXPECT_THAT(starts(), ElementsAre("a"));
}

TEST_F(Slurm, EveryJobTakesALeaseAndNoNodeIsDrained) {
  NEEDS_SLURM();
  const Output output = play(R"sh(
    on two hold-keeper npu --linger 0 -- job server stay &
    await 'grep -q "start server" journal'
    srun -w two --gres=npu:1 job plain
    await '[[ $(grep -c "start server" journal) == 2 ]]'
    hold npu --slurm=second -- job through

    on two hold npu -- job local stay &
    await 'grep -q "start local" journal'
    id=$(sbatch --parsable -w two -o /dev/null --wrap 'job never')
    await "on two hold status | grep -q slurm-$id"
    await 'pgrep -f "flock --shared" >/dev/null'
    scancel $id
    await '[[ ! $(squeue -h) ]]'
    id=$(sbatch --parsable -w two -o /dev/null --wrap 'job batch')
    await "on two hold status | grep -q slurm-$id"
    echo >finish.local
    await 'grep -q "end batch" journal && [[ ! $(squeue -h) ]]'
    id=$(sbatch --parsable -w two -o /dev/null --wrap 'job cancelled stay')
    await 'grep -q "start cancelled" journal'
    on two hold cancel slurm-$id >/dev/null
    await '[[ ! $(squeue -h) ]]'
    sinfo -hp all -o '%D %t')sh");
  EXPECT_THAT(output, Exits(0));
  EXPECT_EQ(output.out, "2 idle\n");
  Lines jobs = starts();
  std::erase(jobs, "server");
  EXPECT_THAT(jobs, ElementsAre("plain", "through", "local", "batch", "cancelled"));
}

TEST_F(Slurm, AWaitOnTheNodeEndsAtACancelAndAtItsLimit) {
  NEEDS_SLURM();
  const Output output = play(R"sh(
    on two hold npu -- job local stay &
    await 'grep -q "start local" journal'
    hold npu --slurm=second -l mine -- job never & waiting=$!
    await 'on two hold status | grep -q mine'
    kill $waiting; wait $waiting || echo $?
    await '[[ ! $(squeue -h) ]]'
    hold npu --slurm=second -n -- job never || echo $?
    echo >finish.local
    await '[[ ! $(squeue -h) ]]')sh");
  EXPECT_THAT(output, Exits(0, {"held by 'job-"}));
  EXPECT_EQ(output.out, "143\n75\n");
  EXPECT_THAT(starts(), ElementsAre("local"));
}

TEST_F(Slurm, WithoutTheTaskPrologThePrologWaits) {
  NEEDS_SLURM();
  const Output output = play(R"sh(
    on two hold npu -- job local stay &
    await 'grep -q "start local" journal'
    srun -w two job plain & plain=$!
    await 'on two hold status | grep -q slurm-'
    echo >finish.local
    wait $plain)sh",
                             "PROLOG=alone ");
  EXPECT_THAT(output, Exits(0));
  EXPECT_THAT(starts(), ElementsAre("local", "plain"));
}

TEST_F(Slurm, AJobGetsTheCardOfItsGres) {
  NEEDS_SLURM();
  add_card("amdgpu", "03", "renderD129");
  add_card("amdgpu", "04", "renderD128");
  pool(2);
  run("cd sysroot/dev/dri; rm *; mknod renderD128 c 1 3; mknod renderD129 c 1 5");
  const std::string nodes = path("sysroot/dev/dri/renderD12");
  const Output output = play(R"sh(
    show='echo $SLURM_STEP_GPUS $HOLD_MEMBERS $ROCR_VISIBLE_DEVICES'
    hold gpu --slurm=second -- sh -c "$show"
    srun -w two --gres=gpu:1 sh -c 'echo $ROCR_VISIBLE_DEVICES; exec job a stay' & first=$!
    await 'grep -q "start a" journal'
    on two hold gpu -n -- printenv HOLD_MEMBERS >free
    srun -w two --gres=gpu:1 hold gpu -- sh -c "$show" >second
    echo >finish.a; wait $first; cat free second)sh",
                             "GPU_FILES='" + nodes + "8 " + nodes + "9' ");
  EXPECT_THAT(output, Exits(0));
  EXPECT_THAT(lines_of(output.out), ElementsAre("0 1 1", "1", "0", "1 0 0"));
}

TEST_F(Slurm, AJobWithTheOnlyGpuMayHaveTheNpuToo) {
  NEEDS_SLURM();
  const Output output = play("srun --gres=gpu:1,npu:1 hold inside gpu,npu", "GPU_FILES=/dev/null ");
  EXPECT_THAT(output, Exits(0));
}

TEST_F(Slurm, WithoutSrunOrWithSrunAsTheCommandTheWayOutIsGiven) {
  EXPECT_THAT(run("PATH=" HOLD_BIN " hold npu --slurm -- true"),
              Exits(2, {"install Slurm's client"}));
  run("ln -s /bin/true srun");
  EXPECT_THAT(run("hold npu -- ./srun job"), Exits(0, {"--slurm"}));
}

}  // namespace
}  // namespace hold::test
