#!/bin/sh
# fuzz.sh TIME: runs every fuzz target for that long. Go fuzzes only one at a time.
set -eu
cd "$(dirname "$0")/.."
grep -rE -o '^func Fuzz[A-Za-z]+' internal | while IFS=': ' read -r file _ target; do
  echo "$target"
  go test -run '^$' -fuzz "^$target\$" -fuzztime "$1" "./$(dirname "$file")"
done
