#!/usr/bin/env bash
# Runs a `go test -v` command. If it fails, prints each failed test's first messages again at the end,
# because parallel scenarios leave them far up in a long log.
set -uo pipefail
log=$(mktemp)
trap 'rm -f "$log"' EXIT

"$@" 2>&1 | tee "$log" && exit
status=$?
awk '
  /^=== / { test = $3; next }
  /^ *--- (PASS|FAIL|SKIP): / { if ($2 == "FAIL:") failed[++count] = $3; next }
  /^    / && !/: (waited|building) / && lines[test]++ < 12 { said[test] = said[test] "\n" substr($0, 1, 300) }
  END { for (i = 1; i <= count; i++) print "--- FAIL: " failed[i] said[failed[i]] }' "$log"
exit "$status"
