#!/bin/sh
# rootfs.sh DIR: builds the Debian file system that every lab host starts from.
set -eu
root=$1
packages=systemd,systemd-sysv,dbus,containerd,runc,containernetworking-plugins,iptables,nftables,iproute2
packages=$packages,busybox-static,conntrack,ipset,ethtool,procps,curl,mount,keepalived,haproxy,tinyproxy-bin,prometheus,make,rpm

# The containerd package is kept so that a scenario can purge and reinstall it, as BYOH does.
# shellcheck disable=SC2016 # mmdebstrap expands $1
mmdebstrap --quiet --mode=root --variant=apt --include="$packages" \
  --customize-hook='cp "$1"/var/cache/apt/archives/containerd_*.deb "$1/root/containerd.deb"' \
  --aptopt='APT::Keep-Downloaded-Packages "true"' --skip=essential/unlink bookworm "$root"

mkdir -p "$root/opt/cni/bin" "$root/etc/kubernetes/manifests"
cp "$root"/usr/lib/cni/* "$root/opt/cni/bin/"
# These units would reach the real kernel, or only make noise.
for unit in systemd-sysctl systemd-modules-load systemd-binfmt systemd-pstore systemd-random-seed \
  systemd-remount-fs getty@tty1 getty-static console-getty e2scrub_reap; do
  ln -sf /dev/null "$root/etc/systemd/system/$unit.service"
done
for unit in apt-daily.timer apt-daily-upgrade.timer fstrim.timer e2scrub_all.timer dpkg-db-backup.timer \
  proc-sys-fs-binfmt_misc.automount sys-kernel-debug.mount sys-kernel-tracing.mount; do
  ln -sf /dev/null "$root/etc/systemd/system/$unit"
done
for unit in keepalived haproxy prometheus; do
  rm -f "$root/etc/systemd/system/multi-user.target.wants/$unit.service"
done
: >"$root/etc/machine-id"
: >"$root/etc/resolv.conf"
rm -f "$root/etc/hostname" "$root/var/lib/dbus/machine-id"
