#!/bin/sh
# Runs the end-to-end scenarios with the agent left out. Each has to fail, and on its symptom:
# one that fails because a unit or a command is missing shows nothing. A scenario about doing no harm
# ends instead once the host has worked alone. The control arms never have the agent, so they pass.
set -eu
cd "$(dirname "$0")/.."
log=$(mktemp)
trap 'rm -f "$log"' EXIT

# Some symptoms, such as a back-off or a taint that stays, take most of a minute to show.
LAB_WITHOUT_AGENT=1 LAB_PATIENCE=${LAB_PATIENCE:-75s} go test -count=1 -v -parallel 4 -timeout 1h "$@" ./test/e2e >"$log" 2>&1 || true
if grep -q '^panic' "$log"; then
  cat "$log"
  exit 1
fi

awk '
  /^=== / { test = $3 }
  /^ +[a-z_]+\.go:[0-9]+: / && !/: (waited|building|booted|seed [0-9]+: cut|---) / && !(test in said) { said[test] = substr($0, index($0, ": ") + 2, 160) }
  /^ *--- (PASS|FAIL|SKIP): / {
    result[$3] = $2
    for (name = $3; sub("/[^/]*$", "", name);) parent[name]
  }
  END {
    for (test in result) {
      if (test in parent || test ~ /without.(the.)?agent/) continue
      if (result[test] said[test] ~ /^(FAIL:symptom|SKIP:control): /) shown++
      else wrong = wrong "\n  " test
      print test ": " said[test] | "sort"
    }
    close("sort")
    if (wrong || !shown) { print "These did not fail on their symptom:" wrong; exit 1 }
    print "All " shown " scenarios showed their symptom without the agent, or that the host works alone."
  }' "$log"
