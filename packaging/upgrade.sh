#!/bin/sh
# Carries a running host over from an earlier version. Every way of installing runs it once the new files are in place.
units=/usr/lib/systemd/system
old="nodegate-latch.service nodegate-standby.service"

# rpm removes an earlier version's files only later, and install.sh does not know them.
rm -f $units/nodegate-latch.service $units/nodegate-standby.service $units/kubelet.service.d/90-nodegate.conf /var/lib/nodegate/nodegate
# An operator's mask of the drop-in, which is an empty file or a link to /dev/null, has to bear its name.
theirs=/etc/systemd/system/kubelet.service.d
[ ! -e $theirs/90-nodegate.conf ] || [ -s $theirs/90-nodegate.conf ] || mv -n $theirs/90-nodegate.conf $theirs/zzzz-nodegate.conf
last_step=$(systemctl show -p ExecStartPre --value kubelet.service | tail -n 1)
systemctl daemon-reload
# systemd would skip the steps after a hold whose own command has changed. kubelet is not running yet, and the hold carries on.
case $last_step in
*"nodegate wait"*) ;;
*) [ ! -e /run/nodegate/waiter.json ] || systemctl try-restart --no-block kubelet.service ;;
esac
for unit in $old; do
  if [ "$(systemctl show -p ActiveState --value "$unit")" != inactive ]; then
    # The guard takes the hold over. A plain stop would make the latch's old unit remove the latch.
    systemctl start nodegate-guard.service || continue
    systemctl kill -s KILL "$unit"
    systemctl stop "$unit"
    systemctl reset-failed "$unit"
  fi 2>/dev/null
done
/usr/bin/nodegate migrate
