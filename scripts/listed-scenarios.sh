#!/usr/bin/env bash
# listed-scenarios.sh LIST COMMAND...: runs a `go test -v` command on the scenarios that the file LIST names.
# `go test -run` passes when a name matches nothing, so this also checks that each of them has run.
set -euo pipefail
names=$(grep -vE '^(#|$)' "$1")
pattern=$(printf '%s\n' "$names" | sed 's,/,$/^,g; s/.*/^&$/' | paste -sd '|')
list=$1
shift
log=$(mktemp)
trap 'rm -f "$log"' EXIT

status=0
"$@" -run "$pattern" 2>&1 | tee "$log" || status=$?
for name in $names; do
  # Where the lab cannot run, a test is skipped before it names its scenarios.
  if ! grep -qF -e "--- PASS: $name (" -e "--- FAIL: $name (" -e "--- SKIP: ${name%%/*} (" "$log"; then
    echo "$name is in $list, and has not run. If it has been renamed, rename it there too." >&2
    status=1
  fi
done
exit "$status"
