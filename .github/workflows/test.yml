# Runs the tests on each system. A test whose outside program a runner lacks is skipped: .ci/run has them all.
name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          # Some tests build the first release.
          fetch-depth: 0
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - if: runner.os == 'Linux'
        run: sudo apt-get update -qq && sudo apt-get install -y -qq tmux nats-server fuse3
      - if: runner.os == 'macOS'
        name: Install the GNU programs that the tests' commands use
        run: |
          brew install tmux nats-server coreutils gnu-sed grep util-linux
          for package in coreutils gnu-sed grep; do
              echo "$(brew --prefix "$package")/libexec/gnubin" >>"$GITHUB_PATH"
          done
          echo "$(brew --prefix util-linux)/bin" >>"$GITHUB_PATH"
          # The usual folder is too long for tmux's socket, and is reached through a link.
          echo TMPDIR=/private/tmp >>"$GITHUB_ENV"
      - run: env -u CI cargo test --locked --no-fail-fast
      - if: runner.os == 'Linux'
        run: env -u CI TASKWARD_PORTABLE=1 cargo test --locked --test it -- 'launchers::' 'recovery::' 'streams::' 'sharing::'
