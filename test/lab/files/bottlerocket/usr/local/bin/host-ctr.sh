#!/bin/sh
# host-ctr.sh host-containers|bootstrap-containers NAME: runs the imported image with the mounts of
# sources/host-ctr/cmd/host-ctr/main.go in bottlerocket-core-kit.
set -eu
kind=$1 name=$2
storage=/local/$kind/$name
export CONTAINERD_ADDRESS=/run/host-containerd/containerd.sock

bind() { echo "--mount=type=bind,src=$1,dst=$2,options=$3"; }
set -- --rm --net-host "$(bind /run/api.sock /run/api.sock bind:rw:rprivate)" "$(bind /shared/standin /usr/local/bin/apiclient bind:ro:rprivate)" \
  "$(bind "$storage" "/.bottlerocket/$kind/current" rbind:rw:rprivate)" "$(bind "$storage" "/.bottlerocket/$kind/$name" rbind:rw:rprivate)"
if [ "$kind" = bootstrap-containers ] || [ -e "$storage.superpowered" ]; then
  set -- "$@" --cap-add CAP_SYS_ADMIN --cap-add CAP_NET_ADMIN --with-ns pid:/proc/1/ns/pid "$(bind / /.bottlerocket/rootfs rbind:ro:rprivate)"
fi

ctr task delete --force "$name" >/dev/null 2>&1 || true
ctr container delete "$name" >/dev/null 2>&1 || true
exec ctr run "$@" "$(ctr images list -q | grep "^localhost/$name\(:\|-nodegate:\)")" "$name"
