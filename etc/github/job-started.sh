#!/usr/bin/env bash
# For ACTIONS_RUNNER_HOOK_JOB_STARTED: leases HOLD_JOB_DEVICES, by default gpu, for the whole job.
# Our parent is the runner's worker, which ends with the job. Without the tracking id the runner does
# not kill the lease before its clean-up, and with exec a cancel reaches the wait. The runner
# may send a hook no signal at all, so the wait has a limit.
exec env -u RUNNER_TRACKING_ID hold acquire "${HOLD_JOB_DEVICES:-gpu}" --pid "$PPID" --sweep --grace 2s \
  --time "${HOLD_JOB_TIME:-none}" --wait "${HOLD_JOB_WAIT:-${HOLD_WAIT:-1h}}" \
  --label "${GITHUB_REPOSITORY:-} ${GITHUB_JOB:-job} ${GITHUB_RUN_ID:-}" --env-file "${GITHUB_ENV:-/dev/null}" >/dev/null
