#!/bin/sh
# boot.sh HOST_DIR NAME: as PID 1 of fresh namespaces, builds the host's file system and starts systemd.
# LAB_LAYERS is the overlay's lower directories; LAB_RELEASE and LAB_SHARED appear as /lab and /shared.
set -eu
dir=$1 name=$2
root=$dir/root

if [ -z "${LAB_CONFINED:-}" ]; then
  while read -r group; do echo 0 >"$group/cgroup.procs"; done <"$dir/cgroups"
  LAB_CONFINED=1 exec unshare --cgroup sh "$0" "$@"
fi

mount -t overlay overlay -o "lowerdir=$LAB_LAYERS,upperdir=$dir/disk/upper,workdir=$dir/work" "$root"
mkdir -p "$root/var/lib/containerd" "$root/var/lib/kubelet" "$root/lab" "$root/shared"
mount --bind "$dir/disk/containerd" "$root/var/lib/containerd" # overlayfs cannot stack on overlayfs
mount --bind "$dir/disk/kubelet" "$root/var/lib/kubelet"
mount --bind -o ro "$LAB_RELEASE" "$root/lab"
mount --bind "$LAB_SHARED" "$root/shared"
mount -t proc proc "$root/proc"
mount -t sysfs -o ro sysfs "$root/sys"
mount -t tmpfs -o mode=755 tmpfs "$root/dev"
for device in null zero full random urandom tty; do cp -a "/dev/$device" "$root/dev/"; done
mkdir "$root/dev/pts" "$root/dev/shm"
mount -t devpts -o newinstance,ptmxmode=666 devpts "$root/dev/pts"
ln -s pts/ptmx "$root/dev/ptmx"
ln -s null "$root/dev/kmsg"

if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
  mount -t cgroup2 cgroup2 "$root/sys/fs/cgroup"
else
  mount -t tmpfs -o mode=755 tmpfs "$root/sys/fs/cgroup"
  while IFS=: read -r _ controllers _; do
    hierarchy=${controllers#name=}
    target=$root/sys/fs/cgroup/${hierarchy:-unified}
    [ -d "/sys/fs/cgroup/${hierarchy:-unified}" ] || continue
    mkdir "$target"
    case $controllers in
    '') mount -t cgroup2 cgroup2 "$target" ;;
    name=*) mount -t cgroup -o "none,$controllers" cgroup "$target" ;;
    *) mount -t cgroup -o "$controllers" cgroup "$target" ;;
    esac
  done </proc/self/cgroup
fi

# kubelet would write these machine-wide settings, so it gets copies. They have its values already,
# because a kubelet that was stopped while it wrote one would leave it empty, and never start again.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  copy=$dir/$(basename "${setting%=*}")
  echo "${setting#*=}" >"$copy"
  mount --bind "$copy" "$root/proc/sys/${setting%=*}"
done
cat /proc/sys/kernel/random/uuid >"$dir/boot_id"
mount --bind "$dir/boot_id" "$root/proc/sys/kernel/random/boot_id"

hostname "$name"
cd "$root"
mkdir -p .old
pivot_root . .old
umount -l /.old
if [ -e /usr/local/bin/mounts.sh ]; then # Bottlerocket, whose machine ID is new at each boot
  : >/etc/machine-id
  sh /usr/local/bin/mounts.sh
fi
mount --make-rshared /
exec env -i container=lab /sbin/init
