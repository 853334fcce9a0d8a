#!/bin/sh
# A CI job: run the tests contained, fail if they tried an effect, and keep the log.
# Usage: ci_job.sh TEST_COMMAND...
set -eu

logs="${ARTIFACTS:-artifacts}"
mkdir -p "$logs"
XDG_STATE_HOME="$(cd "$logs" && pwd)"  # collect this folder; `safe-exec log --from` reads it
export XDG_STATE_HOME SAFE_EXEC_SESSION="job-$$"
trap 'safe-exec session end' EXIT

safe-exec doctor  # fails on a runner that cannot contain
safe-exec --no-prompt --intent 'run the tests' -- "$@"

safe-exec log verify
if safe-exec log --json | grep -q '"event": *"blocked"'; then
    echo 'The tests passed, but they attempted a side effect.' >&2
    exit 1
fi
