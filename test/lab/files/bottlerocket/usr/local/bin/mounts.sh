#!/bin/sh
# Gives the host Bottlerocket's mounts, from packages/release in bottlerocket-core-kit. What is on the disk's /etc is what each boot begins with.
set -eu
mkdir -p /mnt/etc /var/lib/kubeadm
mount -t tmpfs -o noexec,mode=755 tmpfs /mnt/etc
cp -a /etc/. /mnt/etc
mount --bind /mnt/etc /etc
umount /mnt/etc
mkdir -p /etc/cni
mount -t tmpfs -o noexec,mode=755 tmpfs /etc/cni
# /var is a mount of its own there, so it stays writable under a container's read-only root.
mount --bind /var/lib/kubeadm /var/lib/kubeadm

# A virtual machine has a serial number, and a lab host's sysfs has no place for one.
if [ -e /var/lib/bottlerocket/serial ]; then
  mkdir -p /mnt/net
  mount --bind /sys/class/net /mnt/net
  mount -t tmpfs tmpfs /sys/class
  mkdir -p /sys/class/net /sys/class/dmi/id
  mount --bind /mnt/net /sys/class/net
  cp /var/lib/bottlerocket/serial /sys/class/dmi/id/product_serial
fi
