#include "support/box.hpp"

namespace hold::test {
namespace {

class Slurm : public Box {
 protected:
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

TEST_F(Slurm, AWaitInThePrologEndsAtACancelAndAtItsLimit) {
  NEEDS_SLURM();
  const Output output = play(R"sh(
    on two hold npu -- job local stay &
    await 'grep -q "start local" journal'
    hold npu --slurm=second -- job never & waiting=$!
    await 'on two hold status | grep -q slurm-'
    kill $waiting; wait $waiting || echo $?
    await '[[ ! $(squeue -h) ]]'
    hold npu --slurm=second -n -- job never || echo $?
    echo >finish.local
    await '[[ ! $(squeue -h) ]]')sh");
  EXPECT_THAT(output, Exits(0, {"did not come free on the node"}));
  EXPECT_EQ(output.out, "143\n75\n");
  EXPECT_THAT(starts(), ElementsAre("local"));
}

TEST_F(Slurm, WithoutSrunOrWithSrunAsTheCommandTheWayOutIsGiven) {
  EXPECT_THAT(run("PATH=" HOLD_BIN " hold npu --slurm -- true"),
              Exits(2, {"install Slurm's client"}));
  run("ln -s /bin/true srun");
  EXPECT_THAT(run("hold npu -- ./srun job"), Exits(0, {"--slurm"}));
}

}  // namespace
}  // namespace hold::test
