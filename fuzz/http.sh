#!/usr/bin/env bash
# Runs schemathesis (`pip install schemathesis`) against a daemon of its own. Arguments are passed on to it.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
taskward=${TASKWARD_BIN:-$here/../target/debug/taskward}
TASKWARD_HOME=$(mktemp -d)
export TASKWARD_HOME TASKWARD_BIN=$taskward TMUX_TMPDIR=$TASKWARD_HOME
trap '"$taskward" shutdown --stop-tasks; rm -rf "$TASKWARD_HOME"' EXIT
cd "$TASKWARD_HOME"

printf '[http]\nlisten = "127.0.0.1:0"\n[limits]\ntimeout = 2\nmax_timeout = 2\n' >config.toml
"$taskward" admission on
address=$(sed -n 's/.* listen is //p' daemon.log)

# Many requests that fit the schema are rightly refused, such as one whose folder does not exist.
FUZZED_PORT=${address##*:} SCHEMATHESIS_HOOKS=$here/http_hooks.py PYTHONDONTWRITEBYTECODE=1 \
    schemathesis run "$address/openapi.json" --header "Authorization: Bearer $(cat token)" \
    --exclude-path-regex '^/v1/(shutdown|events|console)' --exclude-checks positive_data_acceptance "$@"
if grep panicked daemon.log; then exit 1; fi
