#!/bin/sh
# Installs or upgrades nodegate from the tree in root/, beside this script. With --uninstall, removes it,
# and keeps its config and state. With DESTDIR set, it changes only files, under that directory.
set -eu
umask 022
dest=${DESTDIR:+$(realpath -m "$DESTDIR")}
cd "$(dirname "$0")/root"
config=./etc/nodegate/config.yaml
# This is the link of `systemctl enable`, which an image's builder need not have.
enabled=$dest/etc/systemd/system/multi-user.target.wants/nodegate.service

live() { [ -z "$dest" ] && [ -d /run/systemd/system ]; }
refuse() {
  echo "$0: $1" >&2
  exit 1
}

if [ -z "$dest" ]; then
  [ "$(id -u)" = 0 ] || refuse "only root can install or remove nodegate"
  if { dpkg -S /usr/bin/nodegate || rpm -qf /usr/bin/nodegate; } >/dev/null 2>&1; then
    refuse "nodegate was installed from a deb or an rpm; upgrade or remove it with that package manager"
  fi
fi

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
  if $fresh; then
    mkdir -p "$(dirname "$enabled")"
    ln -sf /usr/lib/systemd/system/nodegate.service "$enabled"
  fi
  if live; then
    $fresh || /usr/share/nodegate/upgrade.sh || true
    systemctl daemon-reload
    if $fresh; then systemctl start nodegate.service; else systemctl try-restart nodegate.service; fi
  fi
  ;;
--uninstall)
  if live; then systemctl stop nodegate.service || true; fi
  if live || { [ -z "$dest" ] && [ -e /var/lib/nodegate/state.json ]; }; then
    [ ! -x /usr/bin/nodegate ] || /usr/bin/nodegate release --uninstall || true
  fi
  if live; then systemctl stop nodegate-guard.service || true; fi
  find . -type f ! -path $config | sort -r | while read -r file; do rm -f "$dest/$file"; done
  rm -rf "$dest/usr/share/nodegate" "$enabled"
  if live; then systemctl daemon-reload; fi
  ;;
*)
  echo "usage: $0 [--uninstall]" >&2
  exit 2
  ;;
esac
