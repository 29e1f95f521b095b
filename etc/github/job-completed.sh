#!/usr/bin/env bash
# For ACTIONS_RUNNER_HOOK_JOB_COMPLETED. With exec, no shell of ours is left for the lease to end.
exec hold release --quiet
