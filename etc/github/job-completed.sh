#!/usr/bin/env bash
# For ACTIONS_RUNNER_HOOK_JOB_COMPLETED.
exec hold release --all --quiet
