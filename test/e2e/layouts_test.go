package e2e

import (
	"strings"
	"testing"

	"nodegate/test/lab"
)

const (
	dropIns   = "/etc/systemd/system/kubelet.service.d/"
	flagsFile = "/var/lib/kubelet/kubeadm-flags.env"
	// operatorFlag is in every layout, wherever its operator would put it.
	operatorFlag = "--max-pods=77"
	extraArgs    = "KUBELET_EXTRA_ARGS=" + operatorFlag + "\n"
	writtenOut   = "--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf"
	stockArgs    = "$KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS"
	vendorDropIn = "/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf"
)

func service(lines ...string) string { return "[Service]\n" + strings.Join(lines, "\n") + "\n" }

func execStart(command string) string { return service("ExecStart=", "ExecStart="+command) }

// layout is a way in which kubelet's unit is set up: files to write, and then a script to run.
type layout struct {
	files  map[string]string
	script string
}

var layouts = map[string]layout{
	// kubernetes/release, cmd/krel/templates: the deb, and the rpm.
	"deb": {files: map[string]string{"/etc/default/kubelet": extraArgs}},
	"rpm": {map[string]string{"/etc/sysconfig/kubelet": extraArgs}, "sed -i s,/etc/default/,/etc/sysconfig/, " + vendorDropIn},
	// BYOH's bundle has the older debs, whose drop-in is under /etc.
	"byoh-bundle": {map[string]string{"/etc/default/kubelet": extraArgs, dropIns + ".keep": ""}, "mv " + vendorDropIn + " " + dropIns},
	// image-builder, roles/kubernetes: a step of its own writes an environment file at each start.
	"image-builder": {files: map[string]string{
		dropIns + "11-resource-sizing.conf": service("EnvironmentFile=-/run/kubelet/extra-args.env", "ExecStartPre=/usr/local/bin/sizing"),
		"/usr/local/bin/sizing":             "#!/bin/sh\nmkdir -p /run/kubelet; printf '" + extraArgs + "' >/run/kubelet/extra-args.env\n",
	}},
	// Kubespray, roles/kubernetes/node: a unit of its own, which reads none of kubeadm's files.
	"kubespray": {map[string]string{
		dropIns + "10-kubeadm.conf": "",
		"/etc/systemd/system/kubelet.service": "[Unit]\nAfter=containerd.service\n" + service("EnvironmentFile=-/etc/kubernetes/kubelet.env",
			"ExecStart=/usr/bin/kubelet $KUBE_LOGTOSTDERR $KUBE_LOG_LEVEL $KUBELET_API_SERVER $KUBELET_HOSTNAME $KUBELET_ARGS", "Restart=always",
			"RestartSec=10s", "[Install]", "WantedBy=multi-user.target"),
		"/etc/kubernetes/kubelet.env": "KUBE_LOG_LEVEL=\"--v=2\"\nKUBELET_HOSTNAME=\"--hostname-override=kubespray\"\n" +
			"KUBELET_ARGS=\"" + writtenOut + " \\\n--config=/etc/kubernetes/kubelet-config.yaml \\\n " + operatorFlag + "\"\n",
	}, "ln -s /var/lib/kubelet/config.yaml /etc/kubernetes/kubelet-config.yaml; systemctl reenable kubelet"},
	"shell": {files: map[string]string{"/etc/default/kubelet": extraArgs, dropIns + "override.conf": execStart("/bin/sh -c 'exec /usr/bin/kubelet " + stockArgs + "'")}},
	"wrapper": {files: map[string]string{
		dropIns + "override.conf":        execStart("/usr/local/bin/kubelet-wrapper"),
		"/usr/local/bin/kubelet-wrapper": "#!/bin/sh\n. " + flagsFile + "\nexec /usr/bin/kubelet " + stockArgs + " " + operatorFlag + "\n",
	}},
	"written-out": {files: map[string]string{
		dropIns + "override.conf": execStart("/usr/bin/kubelet " + writtenOut + " --config /var/lib/kubelet/config.yaml " + operatorFlag),
	}},
	"later-step": {files: map[string]string{
		dropIns + "override.conf": service("ExecStartPre=/usr/local/bin/add-flag"),
		"/usr/local/bin/add-flag": "#!/bin/sh\ngrep -q max-pods " + flagsFile + " || sed -i 's/\"$/ " + operatorFlag + "\"/' " + flagsFile + "\n",
	}},
	"files-again": {files: map[string]string{
		"/etc/default/kubelet":    extraArgs,
		dropIns + "override.conf": service("EnvironmentFile=", "EnvironmentFile=-"+flagsFile, "EnvironmentFile=-/etc/default/kube*"),
	}},
	"own-kubeadm-args": {files: map[string]string{"/etc/default/kubelet": "KUBELET_KUBEADM_ARGS=" + operatorFlag + "\n"}},
	"short-timeout":    {files: map[string]string{"/etc/default/kubelet": extraArgs, dropIns + "20-timeout.conf": service("TimeoutStartSec=5")}},
}

func (l layout) apply(w *lab.Host) {
	w.Run("systemctl stop kubelet")
	for name, content := range l.files {
		w.Write(name, content)
	}
	w.Run("find /usr/local/bin -type f -exec chmod +x {} +\n" + l.script + "\nsystemctl daemon-reload")
}

// slowBinary makes the agent take 4 s to start, as on a small device at boot.
func slowBinary(w *lab.Host) (undo func()) {
	withAgent(func() {
		w.Run(`mv /usr/bin/nodegate /root/; printf '#!/bin/sh\nsleep 4; exec /root/nodegate "$@"\n' >/usr/bin/nodegate; chmod +x /usr/bin/nodegate`)
	})
	return func() { withAgent(func() { w.Run("mv /root/nodegate /usr/bin/") }) }
}

// comesBackAs deletes the Node, starts kubelet again, and returns the ID and the pod capacity that the Node comes back with.
func comesBackAs(t *testing.T, c *lab.Cluster, w *lab.Host, start func()) (id string, pods int64) {
	t.Helper()
	c.DeleteNode(w.Name)
	start()
	lab.Eventually(t, "the Node returns", func() bool { return c.Node(w.Name) != nil })
	node := c.Node(w.Name)
	return node.Spec.ProviderID, node.Status.Capacity.Pods().Value()
}

func TestUnitLayouts(t *testing.T) {
	scenarios := map[string]scenario{}
	for name, l := range layouts {
		scenarios[name] = func(t *testing.T, c *lab.Cluster, w *lab.Host) {
			l.apply(w)
			w.InstallAgent(tinyWindow)
			c.Join(w)
			first := c.FirstEvent(w.Name).Object
			equal(t, "the pod capacity at the join", first.Status.Capacity.Pods().Value(), 77)
			id := registeredWithID(t, c, w.Name)
			keeps := func(when string, start func()) {
				t.Helper()
				if got, pods := comesBackAs(t, c, w, start); got != id || pods != 77 {
					t.Fatalf("after %s the Node has the ID %q and room for %d pods", when, got, pods)
				}
			}
			restart := func() { w.Run("systemctl restart kubelet") }

			keeps("a restart", restart)
			undo := slowBinary(w)
			keeps("a slow boot", w.Reboot)
			undo()
			w.Reset()
			equal(t, "the files that have the ID after a reset", w.Run("grep -rls "+id+" /var/lib/kubelet /etc /run/nodegate/kubelet.env || true"), "")
			keeps("another join", func() { c.Join(w) })
			if s, _ := w.Doctor(); s.Because("KubeletUnitUnsupported").Name != "" || s.ProviderID != id {
				t.Fatalf("doctor says %+v", s)
			}

			w.Run("dpkg --purge nodegate")
			if got, pods := comesBackAs(t, c, w, restart); (got != id && got != "") || pods != 77 {
				t.Fatalf("after the removal the Node has the ID %q and room for %d pods", got, pods)
			}
		}
	}
	runScenarios(t, sharedCluster(t), scenarios)
}
