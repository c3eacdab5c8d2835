#!/bin/sh
# vm-rootfs.sh DIR: builds the Debian 13 file system, with its kernel, that every virtual machine starts from.
set -eu
root=$1
packages=systemd,systemd-sysv,dbus,udev,containerd,runc,containernetworking-plugins,iptables,nftables,iproute2
packages=$packages,conntrack,procps,mount,kmod,dropbear-bin

# The kernel has NVMe and ext4 built in, so it is only unpacked: installing it would bring an initramfs.
# shellcheck disable=SC2016 # mmdebstrap expands $1
mmdebstrap --quiet --mode=root --variant=apt --include="$packages" --customize-hook='chroot "$1" sh -ec "cd /tmp
  apt-get -qq -o APT::Sandbox::User=root download \$(apt-cache depends linux-image-cloud-amd64 | sed -n \"s/.*Depends: //p\")
  dpkg-deb --fsys-tarfile linux-image-*.deb | tar -C / --keep-directory-symlink -x; rm linux-image-*.deb
  depmod \$(ls /usr/lib/modules); mv /boot/vmlinuz-* /boot/vmlinuz"' trixie "$root"

cd "$root"
mkdir -p opt/cni/bin etc/kubernetes/manifests
cp usr/lib/cni/* opt/cni/bin/
chroot . dropbearkey -t ed25519 -f /etc/dropbear-key >/dev/null 2>&1
# Under emulation these would take a good part of each boot.
for unit in getty@tty1.service getty-static.service serial-getty@ttyS0.service e2scrub_reap.service ldconfig.service systemd-udev-trigger.service \
  systemd-udevd.service systemd-logind.service apt-daily.timer apt-daily-upgrade.timer fstrim.timer e2scrub_all.timer dpkg-db-backup.timer; do
  ln -sf /dev/null "etc/systemd/system/$unit"
done
cat >etc/systemd/system/lab.service <<'UNIT'
[Unit]
Before=network.target
Wants=network.target
[Service]
ExecStartPre=/bin/sh -ec 'modprobe -a virtio_pci virtio_net; echo 1 >/proc/sys/net/ipv4/ip_forward; \
  ip addr add $$LAB_IP/24 dev eth0; ip link set eth0 up; ip route add default via $$LAB_GATEWAY'
ExecStart=/usr/sbin/dropbear -F -s -r /etc/dropbear-key
[Install]
WantedBy=multi-user.target
UNIT
systemctl --root=. -q enable lab.service
: >etc/machine-id
: >etc/resolv.conf
rm -f etc/hostname var/lib/dbus/machine-id
