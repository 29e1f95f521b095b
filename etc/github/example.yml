# A workflow whose repository has action.yml in .github/actions/hold.
name: bench
on: push
jobs:
  bench:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/hold
        with:
          devices: npu
          time: 20m
          run: ./bench
