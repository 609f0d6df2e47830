#!/usr/bin/env bash
# Rewrites hot-code.ld from what `run` and `wait` execute, in the client and then in the daemon and its keepers.
# It needs valgrind and perf, and takes a build that has its symbols:
#   cargo build --release --config profile.release.strip=false && packaging/list-hot-code.sh target/release/taskward
# A name that has gone out of date does no harm, but no good either.
set -euo pipefail
taskward=$(realpath "$1")
script=$(realpath "$(dirname "$0")")/hot-code.ld
TASKWARD_HOME=$(mktemp -d)
export TASKWARD_HOME LC_ALL=C
trap '"$taskward" shutdown; rm -rf "$TASKWARD_HOME"' EXIT
cd "$TASKWARD_HOME"

# The daemon is sampled, as it cannot start a keeper under valgrind.
perf record --quiet --event cpu-clock:u --freq 20000 -- sh -ec '
    "$0" serve 2>serve.log &
    until [ -S api.sock ]; do sleep 0.01; done
    for _ in $(seq 5000); do "$0" wait "$("$0" run -- sh -c true)"; done >waits.log
    "$0" shutdown' "$taskward"
perf script --no-demangle --fields ip,sym --dsos "$taskward" | awk '++seen[$2] == 3 { print $2 }' >sampled

trace() {
    valgrind -q --tool=callgrind --demangle=no --compress-strings=no --callgrind-out-file=trace.%p "$taskward" "$@"
}
"$taskward" admission on
trace wait "$(TASKWARD_SESSION=default trace run -- sh -c true)"
trace wait "$(trace run -- sh -c true)"
sed -nE "s/^fn=([^']*).*/\1/p" trace.* >traced

# The hashes in a name change from build to build.
patterns() { sed -E 's/17h[0-9a-f]{16}E.*/17h*/; /^_R/ { s/Cs[0-9a-zA-Z]+_/Cs*_/g; s/(\..*)?$/*/ }'; }
nm "$taskward" | awk '$2 ~ /[tT]/ { print $3 }' | patterns >all
nm --print-file-name "$(cc -print-file-name=libc.a)" 2>/dev/null |
    awk -F '[: ]' '$4 ~ /[tTWi]/ { print $5, $2 }' >in-libc

# Writes a rule for the functions in file $1 whose pattern fits from $2 to $3 functions, and has no rule yet.
rule() {
    echo '*('
    patterns <"$1" | sort -u | awk -v least="$2" -v most="$3" '
        FILENAME == "all" { fits[$0]++; next }
        FILENAME == "in-libc" { fits[$1] = 0; next }
        fits[$0] >= least && fits[$0] <= most { print ".text*." $0 }' all in-libc - |
        grep -vxFf listed | tee -a listed
    echo ')'
}
# The C library has one section for each of its files.
libc_rules() {
    awk 'NR == FNR { ran[$0]; next } $1 in ran { print "*libc.a:" $2 "(.text .text.*)" }' "$1" in-libc | sort -u
}

: >listed
{
    echo '/* Written by list-hot-code.sh. A name that fits many copies of a generic function comes after the others. */'
    echo 'SECTIONS { .text.first : {'
    echo '*crt1.o(.text) *crtbegin*.o(.text) *libgcc_eh.a:(.text)'
    # Under valgrind the C library picks other copies of its string functions.
    libc_rules <(cat traced sampled)
    rule traced 1 3
    rule traced 4 100000
    rule sampled 1 3
    rule sampled 4 100000
    echo '} } INSERT BEFORE .text;'
} >"$script"
