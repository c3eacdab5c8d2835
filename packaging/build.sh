#!/bin/sh
# build.sh OUT_DIR ARCH FORMAT...: packages bin/linux-ARCH/nodegate as deb, rpm or tar.gz.
# Needs VERSION, SOURCE_DATE_EPOCH and MAINTAINER, which the Makefile sets.
set -eu
umask 022
out=$(realpath -m "$1")
export ARCH="$2"
shift 2
repo=$(realpath "$(dirname "$0")/..")
name=nodegate_${VERSION}_$ARCH
nfpm=$(cd "$repo/tools" && go tool -n nfpm)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$out" "$work/$name"
cd "$work/$name"
"$repo/packaging/stage.sh" "$repo/bin/linux-$ARCH/nodegate" "$PWD/root"
cp -r "$repo/packaging" "$repo/LICENSE" .
cp packaging/install.sh .
printf 'nodegate (%s) stable; urgency=medium\n\n  * See /usr/share/nodegate/CHANGELOG.md for the changes and the upgrade steps.\n\n -- %s  %s\n' \
  "$VERSION" "$MAINTAINER" "$(date -uR -d "@$SOURCE_DATE_EPOCH")" | gzip -9n >changelog.gz
chmod -R u=rwX,go=rX .
find . -exec touch -d "@$SOURCE_DATE_EPOCH" {} +

for format; do
  case $format in
  deb) "$nfpm" package -f packaging/nfpm.yaml -p deb -t "$out/$name.deb" >/dev/null ;;
  rpm) "$nfpm" package -f packaging/nfpm.yaml -p rpm -t "$out" >/dev/null ;;
  tar.gz)
    tar -C .. --sort=name --owner=0 --group=0 --numeric-owner -cf - "$name/LICENSE" "$name/install.sh" "$name/root" |
      gzip -n >"$out/$name.tar.gz"
    ;;
  esac
done
