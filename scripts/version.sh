#!/bin/sh
# Prints the changelog's latest version, in a form that deb and rpm both order rightly. At the tag v1.2.3 that is 1.2.3.
# With 400 commits, it is 1.2.3~400.gabcdef0 before that tag, and 1.2.3+400.gabcdef0 after it.
set -eu
cd "$(dirname "$0")/.."
version=$(sed -nE 's/^## ([0-9]+\.[0-9]+\.[0-9]+)( .*)?$/\1/p' CHANGELOG.md | head -n 1)
: "${version:?CHANGELOG.md has no heading with a version}"
if [ ! -e .git ] || git tag --points-at HEAD | grep -qxF "v$version"; then
  echo "$version"
  exit
fi
sign='~'
if git tag --merged HEAD | grep -qxF "v$version"; then
  sign=+
fi
echo "$version$sign$(git rev-list --count HEAD).g$(git rev-parse --short=7 HEAD)"
