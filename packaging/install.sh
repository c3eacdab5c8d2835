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
    $fresh || /usr/share/nodegate/upgrade.sh || true
    systemctl daemon-reload
    if $fresh; then systemctl enable --now nodegate.service; else systemctl try-restart nodegate.service; fi
  fi
  ;;
--uninstall)
  if live; then systemctl disable --now nodegate.service || true; fi
  if live || { [ -z "$dest" ] && [ -e /var/lib/nodegate/state.json ]; }; then
    [ ! -x /usr/bin/nodegate ] || /usr/bin/nodegate release --uninstall || true
  fi
  if live; then systemctl stop nodegate-guard.service || true; fi
  find . -type f ! -path $config | sort -r | while read -r file; do rm -f "$dest/$file"; done
  rm -rf "$dest/usr/share/nodegate"
  if live; then systemctl daemon-reload; fi
  ;;
*)
  echo "usage: $0 [--uninstall]" >&2
  exit 2
  ;;
esac
