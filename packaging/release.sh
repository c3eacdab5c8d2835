#!/bin/sh
# release.sh OUT_DIR ARCH: adds the command for macOS, and the SBOM of bin/linux-ARCH/nodegate.
# Needs VERSION and SOURCE_DATE_EPOCH, which the Makefile sets.
set -eu
out=$(realpath -m "$1")
arch=$2
cd "$(dirname "$0")/.."

tar --mtime="@$SOURCE_DATE_EPOCH" --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX -cf - LICENSE -C "bin/darwin-$arch" nodegate |
  gzip -n >"$out/nodegate_${VERSION}_darwin_$arch.tar.gz"
sbom=$(cd tools/release && go tool -n cyclonedx-gomod)
"$sbom" bin -json -noserial -notimestamp -std -version "v$VERSION" -output "$out/nodegate_${VERSION}_$arch.cdx.json" "bin/linux-$arch/nodegate"
