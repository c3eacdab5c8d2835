package e2e

import (
	"strings"
	"testing"

	"nodegate/test/lab"
)

// bundleHasNoSecret plants a secret in each source, each with the word "planted" in it. The tests of internal/doctor/redact have the rarer forms.
func bundleHasNoSecret(t *testing.T, c *lab.Cluster, w *lab.Host) {
	lab.Layout{Files: map[string]string{
		"/etc/default/kubelet":                            "VAULT_ROLE=planted-env\nKUBELET_EXTRA_ARGS=--manifest-url-header=X-Token:planted-flag\n",
		dropIns + "10-site.conf":                          lab.Service(`Environment="HTTP_PROXY=http://me:planted-proxy@192.0.2.1:3128" "SITE=planted-unit"`, `ExecStartPre=/bin/echo login planted-kubelet-log`, `ExecStartPre=/bin/echo "\tplanted-further-line"`),
		"/etc/systemd/system/containerd.service.d/a.conf": lab.Service("ExecStartPre=/bin/echo Authorization: Bearer planted-runtime-log"),
		"/etc/cni/net.d/calico-kubeconfig":                "planted-beside",
		// The plugin's name gets into the status, the history, doctor's findings and the agent's log.
		"/etc/cni/net.d/10-site.conflist": network("site", `{"type":"gone token=planted-status","k8s_auth_token":"planted-cni","vendor":{"x":["planted-nested"]},"mtu":1450}`),
	}}.Apply(w)
	w.Run("systemctl restart containerd")
	w.InstallAgent(tinyWindow, "cni: {healthURL: 'http://me:planted-config@127.0.0.1:1/?k=planted-query'}",
		"checks: {a: {command: [/bin/true, -p, planted-argument]}, b: {url: 'http://me:planted-user@127.0.0.1:1/planted-path?k=planted-key'}}")
	c.Join(w)
	c.FirstEvent(w.Name)
	w.Run("ip link add token=planted type bridge; cp /bin/sh /root/kubeadm; systemd-run -q /root/kubeadm -c 'sleep 999; :' join --token " + lab.Token + " --certificate-key planted-command")
	noBetterAlone(t, w.OK("{ systemctl cat kubelet; journalctl -u kubelet; cat /etc/cni/net.d/*; } | grep planted"), "what an operator would gather by hand has secrets in it")
	w.AwaitReason("CNIPluginMissing")
	contains(t, "the status itself", w.Run("nodegate status"), "planted-status")

	w.Run("cd /root; mkdir out; tar -C out --strip-components 1 -xzf $(nodegate bundle 2>warnings)")
	equal(t, "the warnings", w.Run("cat /root/warnings /root/out/problems.txt"), "")
	equal(t, "the archive's mode", w.Run("stat -c %a /root/nodegate-*.tar.gz"), "600")
	// Each of these shows that its source was taken, and where its secret was.
	for file, kept := range map[string]string{
		"status.json": "gone token=[redacted]", "status.txt": "gone token=[redacted]", "history.json": "gone token=[redacted]",
		"doctor.json": "gone token=[redacted]", "doctor.txt": "gone token=[redacted]", "logs/nodegate.log": "gone token=[redacted]",
		"config.yaml": "http://127.0.0.1:1/[redacted]", "routes.txt": "token=[redacted] type bridge",
		"commands.txt": "--certificate-key [redacted]", "logs/kubelet.log": "kubelet: Successfully registered node", "logs/runtime.log": "echo: [redacted]",
		"cni/etc/cni/net.d/10-site.conflist": `"k8s_auth_token":"[redacted]","vendor":{"x":["[redacted]"]},"mtu":1450`, "cni/listing.txt": "calico-kubeconfig",
		"units/etc/default/kubelet": "--manifest-url-header=[redacted]", "units" + dropIns + "10-site.conf": `[redacted]@192.0.2.1:3128" "SITE=[redacted]"`,
		"units" + flagsFile: "--provider-id=byoh://bundle/",
	} {
		contains(t, file, w.Run("cat /root/out/"+file), kept)
	}
	key := w.Run("sed -n '/PRIVATE KEY/{n;p;q}' " + clientCert)
	if found, _ := w.Try("zcat /root/nodegate-*.tar.gz | grep -aF -e planted -e " + lab.Token[7:] + " -e '" + key + "'"); found != "" {
		t.Fatalf("the archive has secrets:\n%s", found)
	}
	if out, err := w.Try("nodegate bundle /root/warnings"); err == nil || !strings.Contains(out, "file exists") {
		t.Fatalf("a file was written over: %s", out)
	}
}
