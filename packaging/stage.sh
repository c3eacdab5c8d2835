#!/bin/sh
# stage.sh BINARY DIR: lays out under DIR the files that every way of installing puts on a host.
# bin/nodegate, which runs on this machine, writes the completions.
set -eu
umask 022
binary=$1 root=$2
here=$(dirname "$0")

put() { install -D -m 644 "$1" "$root/$2"; }
install -D -m 755 "$binary" "$root/usr/bin/nodegate"
put "$here/config.yaml" etc/nodegate/config.yaml
install -D -m 755 "$here/upgrade.sh" "$root/usr/share/nodegate/upgrade.sh"
for unit in nodegate.service nodegate-guard.service; do
  put "$here/systemd/$unit" "usr/lib/systemd/system/$unit"
done
put "$here/systemd/zzzz-nodegate.conf" usr/lib/systemd/system/kubelet.service.d/zzzz-nodegate.conf
put "$here/systemd/boot.conf" usr/lib/systemd/system/multi-user.target.d/nodegate.conf
for file in alerts.yaml dashboard.json scrape.yaml scrape-fleet.yaml operator.yaml fleet.yaml; do
  put "$here/prometheus/$file" "usr/share/nodegate/$file"
done
put "$here/config.schema.json" usr/share/nodegate/config.schema.json
# The alerts name their runbook as docs/runbook.md, and its links lead to the other pages.
cd "$here/.."
for file in README.md CHANGELOG.md docs/*.md bottlerocket/*.toml bottlerocket/*.yaml; do
  put "$file" "usr/share/nodegate/$file"
done
sed -i -E 's,\(\.\./packaging/(prometheus)?,(../,; s,\[([^]]*)\]\(LICENSE\),\1,' "$root"/usr/share/nodegate/README.md "$root"/usr/share/nodegate/docs/*.md

for dir in man/man8 bash-completion/completions zsh/site-functions fish/vendor_completions.d; do
  mkdir -p "$root/usr/share/$dir"
done
gzip -9n <packaging/nodegate.8 >"$root/usr/share/man/man8/nodegate.8.gz"
bin/nodegate completion bash >"$root/usr/share/bash-completion/completions/nodegate"
bin/nodegate completion zsh >"$root/usr/share/zsh/site-functions/_nodegate"
bin/nodegate completion fish >"$root/usr/share/fish/vendor_completions.d/nodegate.fish"
