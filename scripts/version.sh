#!/bin/sh
# Prints the changelog's latest version, in a form that deb and rpm both order rightly. At the tag v1.2.3 that is 1.2.3.
# With 400 commits, it is 1.2.3~400.gabcdef0 before that tag, and 1.2.3+400.gabcdef0 after it.
set -eu
cd "$(dirname "$0")/.."
version=$(grep -m 1 '^## ' CHANGELOG.md | sed -nE 's/^## ([0-9]+\.[0-9]+\.[0-9]+)( .*)?$/\1/p')
: "${version:?the first heading of CHANGELOG.md has to be a version such as 1.2.3}"
if [ ! -e .git ]; then
  echo "$version"
  exit
fi
git() { command git -c safe.directory="$(pwd -P)" "$@"; } # a build in a container is often another user's
count=$(git rev-list --count HEAD)
[ "$(git rev-parse --is-shallow-repository)" = false ] || echo "warning: a shallow clone counts too few commits, so its packages may sort as older; run git fetch --unshallow" >&2
commit=$(git rev-parse --short=7 HEAD)
if git tag --points-at HEAD | grep -qxF "v$version" && [ -z "$(git status --porcelain)" ]; then
  echo "$version"
elif git tag --merged HEAD | grep -qxF "v$version"; then
  echo "$version+$count.g$commit"
else
  echo "$version~$count.g$commit"
fi
