# packaging/build.sh runs nfpm in a directory with the staged tree in root/ and this directory in packaging/.
name: nodegate
arch: ${ARCH}
version: ${VERSION}
version_schema: none
section: admin
priority: optional
maintainer: ${MAINTAINER}
license: Apache-2.0
description: |-
  gate for a Kubernetes node's registration
  nodegate holds a node's registration until the apiserver endpoint is stable,
  gives the Node its providerID from the start, and keeps ordinary pods off it until
  CNI works. It is meant for Cluster API BYOH hosts and other kubeadm hosts.
# It depends on neither kubelet nor containerd: BYOH installs and purges them around it.
contents:
  - {src: root/usr/bin/nodegate, dst: /usr/bin/nodegate}
  - {src: root/etc/nodegate/config.yaml, dst: /etc/nodegate/config.yaml, type: config|noreplace}
  - {src: root/usr/lib/systemd/system/nodegate*.service, dst: /usr/lib/systemd/system/}
  - {src: root/usr/lib/systemd/system/kubelet.service.d/zzzz-nodegate.conf, dst: /usr/lib/systemd/system/kubelet.service.d/}
  - {src: root/usr/lib/systemd/system/multi-user.target.d/nodegate.conf, dst: /usr/lib/systemd/system/multi-user.target.d/}
  - {src: root/usr/share/nodegate/*.*, dst: /usr/share/nodegate/}
  - {src: root/usr/share/nodegate/docs/*, dst: /usr/share/nodegate/docs/}
  - {src: root/usr/share/nodegate/bottlerocket/*, dst: /usr/share/nodegate/bottlerocket/}
  - {src: root/usr/share/man/man8/nodegate.8.gz, dst: /usr/share/man/man8/}
  - {src: root/usr/share/bash-completion/completions/nodegate, dst: /usr/share/bash-completion/completions/}
  - {src: root/usr/share/fish/vendor_completions.d/nodegate.fish, dst: /usr/share/fish/vendor_completions.d/}
  - {src: root/usr/share/zsh/site-functions/_nodegate, dst: /usr/share/zsh/vendor-completions/_nodegate, packager: deb}
  - {src: root/usr/share/zsh/site-functions/_nodegate, dst: /usr/share/zsh/site-functions/_nodegate, packager: rpm}
  - {src: changelog.gz, dst: /usr/share/doc/nodegate/changelog.gz, packager: deb}
  - {src: packaging/deb/copyright, dst: /usr/share/doc/nodegate/copyright, packager: deb}
  - {src: packaging/deb/lintian-overrides, dst: /usr/share/lintian/overrides/nodegate, packager: deb}
  - {src: LICENSE, dst: /usr/share/licenses/nodegate/LICENSE, type: license, packager: rpm}
  - {src: packaging/systemd/80-nodegate.preset, dst: /usr/lib/systemd/system-preset/80-nodegate.preset, packager: rpm}
  - {dst: /etc/nodegate, type: dir, packager: rpm}
  - {dst: /etc/nodegate/config.d, type: dir}
  - {dst: /usr/share/nodegate, type: dir, packager: rpm}
  - {dst: /usr/share/nodegate/docs, type: dir, packager: rpm}
  - {dst: /usr/share/nodegate/bottlerocket, type: dir, packager: rpm}
  - {dst: /usr/share/licenses/nodegate, type: dir, packager: rpm}
  - {dst: /usr/lib/systemd/system/kubelet.service.d, type: dir, packager: rpm}
  - {dst: /usr/lib/systemd/system/multi-user.target.d, type: dir, packager: rpm}
rpm:
  buildhost: reproducible
overrides:
  deb:
    scripts: {postinstall: packaging/deb/postinst, preremove: packaging/deb/prerm, postremove: packaging/deb/postrm}
  rpm:
    scripts: {postinstall: packaging/rpm/post, preremove: packaging/rpm/preun, postremove: packaging/rpm/postun}
