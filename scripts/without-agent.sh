#!/bin/sh
# Runs the end-to-end scenarios with the agent left out, and fails if any of them passes all the same.
# The control arms never have the agent, so they are expected to.
set -eu
cd "$(dirname "$0")/.."
log=$(mktemp)
trap 'rm -f "$log"' EXIT

LAB_WITHOUT_AGENT=1 LAB_PATIENCE=20s go test -count=1 -v -parallel 4 -timeout 1h "$@" ./test/e2e >"$log" 2>&1 || true
grep -E '^ *--- |_test\.go:[0-9]+:' "$log" | cut -c1-200

if ! grep -q -e '--- FAIL' "$log" || grep -q '^panic' "$log"; then
  cat "$log"
  echo "The scenarios did not run to their end." >&2
  exit 1
fi
if grep -E -e '--- (PASS|SKIP)' "$log" | grep -v -E 'without.(the.)?agent'; then
  echo "These did not fail without the agent." >&2
  exit 1
fi
echo "Every scenario failed without the agent, as it should."
