#!/bin/sh
# Prints a version that deb and rpm both order rightly: 1.2.3 at the tag v1.2.3, 1.2.3~rc.1 at v1.2.3-rc.1,
# and 1.2.3+4.gabcdef0 four commits later.
set -eu
if described=$(git describe --tags --match 'v[0-9]*' 2>/dev/null); then
  echo "${described#v}" | sed -E 's/-([0-9]+)-(g[0-9a-f]+)$/+\1.\2/; s/-/~/g'
elif commit=$(git rev-parse --short=7 HEAD 2>/dev/null); then
  echo "0.0.0+$(git rev-list --count HEAD).g$commit"
else
  echo 0.0.0
fi
