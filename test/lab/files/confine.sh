#!/bin/sh
# confine.sh HOST_DIR NETNS NAME ID: moves into cgroups of the host's own, then into fresh namespaces.
# Each cgroup is listed in HOST_DIR/cgroups first, so that a later run can sweep up after a crash.
set -eu
dir=$1 netns=$2 name=$3
group=nodegate-lab-$4

if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
  # The caller has put us in a delegated scope. A cgroup that hands out controllers may hold no process.
  scope=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)
  mkdir "$scope/supervisor" "$scope/$group"
  echo $$ >"$scope/supervisor/cgroup.procs"
  sed 's/[^ ][^ ]*/+&/g' "$scope/cgroup.controllers" >"$scope/cgroup.subtree_control"
  echo "$scope/$group" >"$dir/cgroups"
else
  : >"$dir/cgroups"
  while IFS=: read -r _ controllers path; do
    hierarchy=${controllers#name=}
    parent=/sys/fs/cgroup/${hierarchy:-unified}${path%/}
    [ -d "$parent" ] || continue
    echo "$parent/$group" >>"$dir/cgroups"
    mkdir -p "$parent/$group"
    if [ "$hierarchy" = cpuset ]; then
      cat "$parent/cpuset.cpus" >"$parent/$group/cpuset.cpus"
      cat "$parent/cpuset.mems" >"$parent/$group/cpuset.mems"
    fi
  done </proc/self/cgroup
fi

# The host's boot clock starts near zero, as after a real boot.
uptime=$(cut -d. -f1 /proc/uptime)
exec nsenter --net="$netns" unshare --pid --fork --kill-child --mount --uts --ipc \
  --time --boottime "-$uptime" sh "$(dirname "$0")/boot.sh" "$dir" "$name"
