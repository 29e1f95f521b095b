# For GitLab's shell executor. Include this file, and extend one of these jobs.

# For `hold npu -- cmd` in a script. Under `su` a cancel may reach only the job's shell.
.hold:
  variables:
    HOLD_WITH_PARENT: "true"
    HOLD_GRACE: 2s

# Leases HOLD_JOB_DEVICES for the whole script. The lease ends with the shell, however that ends.
.hold-job:
  extends: .hold
  variables:
    HOLD_JOB_DEVICES: gpu
    HOLD_JOB_TIME: none
  before_script:
    - eval "$(hold acquire "$HOLD_JOB_DEVICES" --pid $$ --sweep --time "$HOLD_JOB_TIME" --label "$CI_PROJECT_PATH $CI_JOB_NAME $CI_JOB_ID")"
