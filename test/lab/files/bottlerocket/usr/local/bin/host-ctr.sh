#!/bin/sh
# host-ctr.sh host-containers|bootstrap-containers: runs the imported image with Bottlerocket's mounts.
set -eu
kind=$1
storage=/local/$kind/nodegate
export CONTAINERD_ADDRESS=/run/host-containerd/containerd.sock

bind() { echo "--mount=type=bind,src=$1,dst=$2,options=rbind:$3"; }
set -- --rm --net-host "$(bind /run/api.sock /run/api.sock rw)" \
  "$(bind "$storage" "/.bottlerocket/$kind/current" rw)" "$(bind "$storage" "/.bottlerocket/$kind/nodegate" rw)"
if [ "$kind" = bootstrap-containers ] || [ -e "$storage.superpowered" ]; then
  set -- "$@" --cap-add CAP_SYS_ADMIN --cap-add CAP_NET_ADMIN --with-ns pid:/proc/1/ns/pid "$(bind / /.bottlerocket/rootfs ro:rslave)"
fi

ctr task delete --force nodegate >/dev/null 2>&1 || true
ctr container delete nodegate >/dev/null 2>&1 || true
exec ctr run "$@" "$(ctr images list -q | head -n 1)" nodegate
