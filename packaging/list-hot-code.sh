#!/usr/bin/env bash
# Rewrites hot-code.ld from what `run` and `wait` execute. It needs valgrind, and takes a build that has its symbols:
#   cargo build --release --config profile.release.strip=false && packaging/list-hot-code.sh target/release/taskward
# A name that has gone out of date does no harm, but no good either.
set -euo pipefail
taskward=$1
TASKWARD_HOME=$(mktemp -d)
export TASKWARD_HOME LC_ALL=C
trap '"$taskward" shutdown; rm -rf "$TASKWARD_HOME"' EXIT

trace() {
    valgrind -q --tool=callgrind --demangle=no --compress-strings=no --callgrind-out-file="$TASKWARD_HOME/trace.%p" \
        "$taskward" "$@"
}
"$taskward" admission on
trace wait "$(trace run -- sh -c true)"

{
    echo '/* Written by list-hot-code.sh. */'
    echo 'SECTIONS { .text.first : { *('
    # The hashes in a name change from build to build.
    sed -nE 's/^fn=(_ZN|_R|main$)/\1/p' "$TASKWARD_HOME"/trace.* |
        sed -E "s/['.][0-9]+$//; s/17h[0-9a-f]{16}E.*/17h*/; s/Cs[0-9a-zA-Z]+_/Cs*_/g; s/^/.text*./" | sort -u
    echo ') } } INSERT BEFORE .text;'
} >"$(dirname "$0")/hot-code.ld"
