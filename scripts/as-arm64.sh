#!/bin/sh
# as-arm64.sh PROGRAM...: runs an arm64 program, and any that it starts, under qemu.
# From Linux 6.7 a user namespace has a binfmt_misc of its own, so nothing changes for the rest of the machine.
set -eu
if [ -z "${AS_ARM64:-}" ]; then
  AS_ARM64=1 exec unshare --map-root-user --mount "$0" "$@"
fi
mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
printf '%s' ":arm64:M:16:\\x02\\x00\\xb7\\x00::$(command -v qemu-aarch64):" >/proc/sys/fs/binfmt_misc/register
exec "$@"
