#!/usr/bin/env bash
# Fuzzes the parsers with libFuzzer, which takes the arguments: `-max_total_time=600`, say. It needs a C++ compiler.
set -euo pipefail
cd "$(dirname "$0")/.."
mkdir -p target/fuzz/corpus

RUSTFLAGS=-Cpasses=sancov-module
for part in level=4 inline-8bit-counters pc-table trace-compares; do
    RUSTFLAGS+=" -Cllvm-args=-sanitizer-coverage-$part"
done
# With a target named, the flags stay away from build scripts.
RUSTFLAGS=$RUSTFLAGS cargo run --package taskward-fuzz --target host-tuple --config profile.dev.opt-level=1 -- \
    -artifact_prefix=target/fuzz/ -max_len=2048 "$@" target/fuzz/corpus fuzz/seeds
