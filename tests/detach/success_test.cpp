#include "detach/script_input.hpp"
#include "support/detached.hpp"

// A detached job is done only if its work was.
namespace hold::test {
namespace {

using Success = Detached;

TEST_F(Success, AScriptOnStdinIsStoredAndRunsAgainInARerun) {
  holder("first");
  submit("-l a -- bash <<END\necho from bash\nEND");
  submit("-l b -- env X=1 python3 -u - python", "echo 'import sys; print(sys.argv[1])' | hold npu");
  submit("-l c -- cat /dev/stdin", "echo data | hold npu");
  finish("first");
  EXPECT_THAT(run("hold wait a b c && hold logs a && hold logs b && hold logs c"),
              Prints("from bash\npython\ndata\n"));
  EXPECT_THAT(run("hold rerun a >/dev/null && hold logs -f a"), Prints("from bash\n"));
}

TEST_F(Success, EachJobOfASweepReadsTheWholeScript) {
  run("seq 2 >list; echo 'echo got $1 >>got' >script");
  submit("-l a --each list -- sh -s {} <script");
  EXPECT_THAT(run("hold wait a && cat got"), Prints("got 1\ngot 2\n"));
}

TEST_F(Success, OtherInputIsUnreadableAndALoopKeepsItsList) {
  run("seq 3 | while read -r n; do hold npu --detach -l loop -- job $n; done");
  EXPECT_THAT(run("hold wait loop"), Exits(0));
  EXPECT_THAT(starts(), ElementsAre("1", "2", "3"));
  EXPECT_THAT(run("hold npu --detach -l a -- cat <<<data"),
              Exits(0, {"will not get what is on stdin"}));
  EXPECT_THAT(run("hold wait a"), Exits(1));
  EXPECT_THAT(run("mkfifo open; hold npu --detach -- true 3<>open <open"), Exits(0));
}

TEST(ScriptInput, IsToldFromTheCommandsWords) {
  const auto need = [](std::string_view line) {
    const auto words = split(line, ' ');
    return input_need_of(Words(words.begin(), words.end()));
  };
  for (const char* line : {"bash",
                           "/bin/sh -e",
                           "bash -s a b",
                           "bash -euo pipefail",
                           "bash --login",
                           "zsh -",
                           "python3.11",
                           "python -W ignore -u",
                           "python - x",
                           "perl -w -Mstrict",
                           "ruby -Ilib",
                           "node -",
                           "R --no-save",
                           "R --vanilla --args a",
                           "Rscript -",
                           "env -u A B=1 python3",
                           "uv run python -",
                           "uv run -",
                           "uv run --python 3.12 --with numpy python",
                           "timeout 5m nice -n 5 bash",
                           "conda run -n ml python",
                           "flock lk python3",
                           "hold gpu -- python3 -",
                           "apptainer exec --nv x.sif python"})
    EXPECT_EQ(need(line), InputNeed::kScript) << line;
  for (const char* line :
       {"bash x.sh", "bash -ec true", "bash -o pipefail x.sh", "python -m pytest",
        "python -uc pass", "python -W ignore x.py", "python --version", "perl -ne print",
        "ruby -e 1", "node --eval=1", "R CMD BATCH x", "R -f x.R", "uv run x.py",
        "env A=1 which python", "grep bash", "uv run --frozen eval.py --lang python",
        "./run --lang python", "cat -"})
    EXPECT_EQ(need(line), InputNeed::kUnknown) << line;
  EXPECT_EQ(input_need_of({"sh", "-c", "cd x && python3 - >out"}), InputNeed::kLikely);
  EXPECT_EQ(input_need_of({"bash", "-o", "pipefail", "-c", "python3 -"}), InputNeed::kLikely);
  EXPECT_EQ(need("docker run -i image python -"), InputNeed::kLikely);
  EXPECT_EQ(input_need_of({"sh", "-c", "cat x | python3 -"}), InputNeed::kUnknown);
}

TEST_F(Success, WhatCouldNeverRunIsRefusedAtSubmission) {
  run("echo 'echo a b' >commands; echo a.txt >files");
  for (const auto& [words, cause] :
       std::map<std::string, std::string>{{"-- bash", "would do nothing"},
                                          {"--each - -- python3 - {} <files", "would do nothing"},
                                          {"-- bash <(echo true)", "will be closed"},
                                          {"-- true --config=<(echo)", "will be closed"},
                                          {"--each commands -- {}", "sh -c {}"},
                                          {"--each files -- cp {} {.}.out", "${1%.*}"},
                                          {"-- bash < <(head -c 17M /dev/zero)", "16 MiB"}})
    EXPECT_THAT(run("hold npu --detach " + words), Exits(2, {cause})) << words;
  EXPECT_THAT(run("hold npu --detach -- pyhton x"), Exits(127, {"command not found"}));
  EXPECT_THAT(status()["jobs"], IsEmpty());
  EXPECT_THAT(run("hold npu --detach -l a -- ./not-built"), Exits(0, {"does not exist yet"}));
  EXPECT_THAT(run("hold npu --detach --after a -- not-built"), Exits(0, {"does not exist yet"}));
}

TEST_F(Success, ACommentIsNoJob) {
  write("list", "# colours\n#\n#ff0000\n  # indented\nblue\n");
  const Output output = run("hold npu --detach --each list -- true {}");
  EXPECT_THAT(output, Exits(0, {"skipped 3 comment lines", "job 1 begins with #"}));
  EXPECT_EQ(lines_of(output.out).size(), 2U);
}

TEST_F(Success, WorkThatWasLeftInTheBackgroundFailsTheJob) {
  submit("-l a --settle 50ms -- sh -c 'nohup sleep 600 &'");
  submit("-l b --after a -- job b");
  EXPECT_THAT(run("hold wait a"), Exits(125, {"left running: sleep"}));
  EXPECT_THAT(run("hold wait b"), Exits(75));
  EXPECT_THAT(run("hold status").out, HasSubstr("left running: sleep"));
  EXPECT_THAT(outcomes(), ElementsAre("a failed"));
}

TEST_F(Success, AHelperADaemonOrAnIntendedLeftoverIsOnlyNamed) {
  submit("-l intended --settle 0 -- sh -c 'sleep 600 &'");
  submit("-l daemon --settle 1s -- sh -c 'setsid sleep 600 &'");
  submit("-l helper --settle 50ms -- sh -c 'while sleep 1; do :; done & sleep 5.2'", "hold gpu");
  for (const std::string label : {"intended", "daemon", "helper"})
    EXPECT_THAT(run("hold wait " + label), Exits(0, {"left running"})) << label;
}

TEST_F(Success, AJobEntersItsDirectoryWhenItStarts) {
  run("mkdir out; echo old >out/model");
  submit("-l train -- sh -c 'job train stay; mv out old; mkdir out; echo new >out/model'");
  submit("-l queued -- cat model", "cd out; hold npu");
  submit("-l after --after train -- cat model", "cd out; hold npu");
  finish("train");
  EXPECT_THAT(run("hold logs -f queued; hold logs -f after"), Prints("new\nnew\n"));
}

TEST_F(Success, AScriptThatSignalsItsGroupIsNotLost) {
  submit("-l a -- bash -c 'trap \"kill 0\" EXIT; job a'");
  EXPECT_THAT(run("hold wait a"), Exits(143, {"1 failed"}));
  EXPECT_THAT(run("hold rerun --lost").out, IsEmpty());
  EXPECT_THAT(starts(), ElementsAre("a"));
}

TEST_F(Success, ACancelledCommandThatExits0IsNoSuccess) {
  Child& job = start("hold npu -l a -- bash -c 'trap \"exit 0\" TERM; job a stay & wait'");
  await_start("a");
  EXPECT_THAT(run("hold cancel a"), Exits(0));
  EXPECT_THAT(job.wait(), Exits(143));
}

TEST_F(Success, ACancelOfWhatTheCommandLeftRunningIsNoSuccess) {
  Child& job = start("hold npu -l a --settle 1m -- sh -c 'echo $$ >shell; job a stay &'");
  await_start("a");
  await("the command's end", [&] { return !lives(std::stoi(read("shell"))); });
  EXPECT_THAT(run("hold cancel a"), Exits(0));
  EXPECT_THAT(job.wait(), Exits(143));
}

TEST_F(Success, ItLosesWhatTheHoldAroundItsSubmissionSet) {
  pool(2, "vendor = 'nvidia'");
  const std::string show =
      " -- sh -c 'echo ${CUDA_VISIBLE_DEVICES-none} ${CUDA_DEVICE_ORDER-none}'";
  run("hold gpu --member 1 -- hold npu --detach -l a" + show);
  run("hold gpu --member 1 -- env -- CUDA_VISIBLE_DEVICES=7 hold npu --detach -l b" + show);
  EXPECT_THAT(run("hold logs -f a; hold logs -f b"), Prints("none none\n7 none\n"));
}

}  // namespace
}  // namespace hold::test
