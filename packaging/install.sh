#!/bin/sh
# Installs or upgrades nodegate from the tree in root/, beside this script. With --uninstall, removes it,
# and keeps its config and state. With DESTDIR set, only copies files.
set -eu
umask 022
cd "$(dirname "$0")/root"
dest=${DESTDIR:-}
config=./etc/nodegate/config.yaml

live() { [ -z "$dest" ] && [ -d /run/systemd/system ]; }

case "${1:-}" in
'')
  fresh=true
  [ ! -e "$dest/usr/bin/nodegate" ] || fresh=false
  # The drop-in sorts after the binary, which it needs. Each file appears whole, by rename.
  find . -type f | sort | while read -r file; do
    [ "$file" != $config ] || [ ! -e "$dest/$file" ] || continue
    install -D -m "$(stat -c %a "$file")" "$file" "$dest/$file.new"
    mv -f "$dest/$file.new" "$dest/$file"
  done
  mkdir -p "$dest/etc/nodegate/config.d"
  if live; then
    $fresh || /usr/bin/nodegate migrate || true
    systemctl daemon-reload
    if $fresh; then systemctl enable --now nodegate.service; else systemctl try-restart nodegate.service; fi
  fi
  ;;
--uninstall)
  if live && [ -x /usr/bin/nodegate ]; then
    systemctl disable --now nodegate.service || true
    systemctl stop nodegate-latch.service || true
    # The standby refuses a plain stop, and systemd refuses a conflict with a unit that is still starting.
    systemctl show -p Job --value nodegate-standby.service | xargs -r systemctl cancel || true
    systemd-run --quiet -p Conflicts=nodegate-standby.service -p After=nodegate-standby.service true || true
  fi
  if live || { [ -z "$dest" ] && [ -e /var/lib/nodegate/state.json ]; }; then
    [ ! -x /usr/bin/nodegate ] || /usr/bin/nodegate release --uninstall || true
  fi
  find . -type f ! -path $config | sort -r | while read -r file; do rm -f "$dest/$file"; done
  if live; then systemctl daemon-reload; fi
  ;;
*)
  echo "usage: $0 [--uninstall]" >&2
  exit 2
  ;;
esac
