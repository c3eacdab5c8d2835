#!/bin/sh
# setup.sh go|lab|emulators|lint...: installs what is missing for building, for the lab, for emulation, or for the linters.
# Programs that apt does not have go into .tools/.
set -eu
cd "$(dirname "$0")/.."
tools=$PWD/.tools
go_version=1.26.8
golangci_version=2.12.2
actionlint_version=1.7.12

has() { command -v "$1" >/dev/null; }

apt_install() {
  missing=
  for package; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
  done
  [ -n "$missing" ] || return 0
  if [ "$(id -u)" != 0 ] || ! has apt-get; then
    echo "Please install:$missing" >&2
    return 1
  fi
  echo "Installing$missing"
  apt-get update -qq || true # one unreachable repository need not stop the rest
  # shellcheck disable=SC2086 # a list of names
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
}

# From 1.21 on, Go fetches the version that go.mod asks for by itself.
setup_go() {
  if has go && [ "$(GOTOOLCHAIN=local go env GOVERSION | sed -E 's/^go1\.([0-9]+).*/\1/')" -ge 21 ]; then return; fi
  echo "Installing Go into $tools"
  mkdir -p "$tools/bin"
  if has micromamba; then
    micromamba create -y -q -p "$tools/conda-go" -c conda-forge "go-nocgo=${go_version%.*}"
    ln -sf "$tools"/conda-go/bin/go* "$tools/bin/"
    return
  fi
  has curl || apt_install curl ca-certificates
  archive=${GO_DOWNLOADS:-https://dl.google.com/go}/go$go_version.linux-$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/').tar.gz
  curl -fsSL -o "$tools/go.tar.gz" "$archive"
  echo "$(curl -fsSL "$archive.sha256")  $tools/go.tar.gz" | sha256sum --check --quiet
  tar -C "$tools" -xzf "$tools/go.tar.gz"
  rm "$tools/go.tar.gz"
  ln -sf "$tools"/go/bin/* "$tools/bin/"
}

# linter NAME VERSION GO_PACKAGE: a ready build where there is one, since these take minutes to compile.
linter() {
  [ ! -x "$tools/bin/$1" ] || return 0
  echo "Installing $1 into $tools"
  mkdir -p "$tools/bin"
  if has micromamba && micromamba create -y -q -p "$tools/$1" -c conda-forge "$1=$2"; then
    ln -sf "$tools/$1/bin/$1" "$tools/bin/"
  else
    GOBIN=$tools/bin go install "$3@v$2"
  fi
}

for what; do
  case $what in
  go) setup_go ;;
  lab) apt_install mmdebstrap debian-archive-keyring util-linux iproute2 procps git lintian rpm ;;
  emulators) apt_install qemu-system-x86 qemu-user openssh-client e2fsprogs ;;
  lint)
    has shellcheck || apt_install shellcheck
    linter golangci-lint $golangci_version github.com/golangci/golangci-lint/v2/cmd/golangci-lint
    linter actionlint $actionlint_version github.com/rhysd/actionlint/cmd/actionlint
    ;;
  *)
    echo "usage: $0 go|lab|emulators|lint..." >&2
    exit 2
    ;;
  esac
done
