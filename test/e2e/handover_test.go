package e2e

import (
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

// These scenarios of TestUntidyHosts are about how the ID reaches kubelet.

func joinsWithID(t *testing.T, c *lab.Cluster, w *lab.Host, l lab.Layout, id string, config ...string) {
	t.Helper()
	l.Apply(w)
	w.InstallAgent(append(config, tinyWindow)...)
	c.Join(w)
	equal(t, "the Node's first ID", c.FirstEvent(w.Name).Object.Spec.ProviderID, id)
	worksAlone(t)
	if id != "" {
		lab.Eventually(t, "the ID is on record", func() bool { return w.Status().ProviderID == id })
	}
	again, _ := comesBackAs(t, c, w, func() { w.Run("systemctl restart kubelet") })
	equal(t, "the ID after a restart", again, id)
}

func operatorsIDInAShellCommand(t *testing.T, c *lab.Cluster, w *lab.Host) {
	joinsWithID(t, c, w, lab.Layout{Files: map[string]string{
		dropIns + "override.conf": lab.ExecStart("/bin/sh -c 'exec /usr/bin/kubelet --provider-id=acme://rack1/7 " + lab.StockArgs + "'"),
	}}, "acme://rack1/7")
}

func operatorsIDIsComputedAtTheStart(t *testing.T, c *lab.Cluster, w *lab.Host) {
	joinsWithID(t, c, w, lab.Layout{Files: map[string]string{
		dropIns + "override.conf": lab.ExecStart("/bin/sh -c 'exec /usr/bin/kubelet --provider-id=acme://$$(hostname) " + lab.StockArgs + "'"),
	}}, "acme://"+w.Name)
}

func laterStepAddsAnID(t *testing.T, c *lab.Cluster, w *lab.Host) {
	joinsWithID(t, c, w, lab.Layout{Files: map[string]string{
		dropIns + "override.conf": lab.Service("ExecStartPre=/usr/local/bin/add-id"),
		"/usr/local/bin/add-id":   "#!/bin/sh\ngrep -q provider-id " + flagsFile + " || sed -i 's,\"$, --provider-id=acme://late\",' " + flagsFile + "\n",
	}}, "acme://late")
}

func operatorsIDIsSourcedIfItExists(t *testing.T, c *lab.Cluster, w *lab.Host) {
	joinsWithID(t, c, w, lab.Layout{Files: map[string]string{
		dropIns + "override.conf": lab.ExecStart("/usr/local/bin/wrapper"),
		"/usr/local/bin/wrapper":  "#!/bin/sh\nif [ -f /etc/site ]; then . /etc/site; fi\nexec /usr/bin/kubelet ${SITE_ARGS:-} " + lab.StockArgs + "\n",
		"/etc/site":               "SITE_ARGS=--provider-id=acme://sourced\n",
	}}, "acme://sourced")
}

func laterStepCopiesAnID(t *testing.T, c *lab.Cluster, w *lab.Host) {
	joinsWithID(t, c, w, lab.Layout{Files: map[string]string{
		dropIns + "override.conf": lab.Service("ExecStartPre=/bin/mkdir -p /run/kubelet.d", "ExecStartPre=/bin/cp /etc/site.conf /run/kubelet.d/"),
		"/etc/default/kubelet":    "KUBELET_EXTRA_ARGS=--config-dir=/run/kubelet.d\n",
		"/etc/site.conf":          "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nproviderID: acme://copied\n",
	}}, "acme://copied")
}

func unitThatTakesNoIDStillJoins(t *testing.T, c *lab.Cluster, w *lab.Host) {
	joinsWithID(t, c, w, lab.Layout{
		Files:  map[string]string{dropIns + "override.conf": lab.ExecStart("/usr/bin/kubelet " + lab.WrittenOut + " --config=/etc/kubelet.yaml")},
		Script: "ln -s /var/lib/kubelet/config.yaml /etc/kubelet.yaml",
	}, "")
	contains(t, "the remedy", w.AwaitReason("KubeletUnitUnsupported").Remedy, "$NODEGATE_KUBELET_ARGS")
	w.Reset()
	contains(t, "doctor, ahead of a join", w.Run("nodegate doctor || true"), "KubeletUnitUnsupported", "$NODEGATE_KUBELET_ARGS")

	w.Run("sed -i 's/kubelet.yaml$/& $NODEGATE_KUBELET_ARGS/' " + dropIns + "override.conf")
	rejoin(c, w)
	lab.Eventually(t, "the Node returns", func() bool { return c.Node(w.Name) != nil })
	contains(t, "the ID once the remedy is followed", c.Node(w.Name).Spec.ProviderID, "byoh://no-place/")
}

func laterStepAddsALabel(t *testing.T, c *lab.Cluster, w *lab.Host) {
	lab.Layout{Files: map[string]string{
		dropIns + "override.conf": lab.Service(`ExecStartPre=/bin/sed -i '/rack=/! s/"$$/ --node-labels=rack=a1"/' ` + flagsFile),
	}}.Apply(w)
	w.InstallAgent(tinyWindow)
	c.Join(w)
	equal(t, "the Node's first label", c.FirstEvent(w.Name).Object.Labels["rack"], "a1")
	registeredWithID(t, c, w.Name)
}

func ungatedHostNeverReusesAnID(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	c.Join(w)
	w.Write(dropIns+"zzzzz-ungated.conf", lab.Service("ExecStartPre="))
	w.Reset()
	w.Run("hostname ungated-again")
	c.Join(w)
	equal(t, "the new Node's ID", c.FirstEvent("ungated-again").Object.Spec.ProviderID, "")
	worksAlone(t)
	w.AwaitReason("GateNotInstalled")
}

func operatorsTimeoutStillApplies(t *testing.T, c *lab.Cluster, w *lab.Host) {
	lab.Layout{Files: map[string]string{dropIns + "20-theirs.conf": lab.Service("TimeoutStartSec=5", "RestartSec=1",
		"ExecStartPre=/bin/sh -c '! rm /run/hang-once || exec sleep 600'")}}.Apply(w)
	w.InstallAgent(tinyWindow)
	c.Join(w)
	before := w.KubeletPID()
	w.Run("touch /run/hang-once; systemctl restart --no-block kubelet")
	lab.Eventually(t, "kubelet is back", func() bool { return !w.Has("/run/hang-once") && w.KubeletPID() != "0" && w.KubeletPID() != before })
	worksAlone(t)
}

func holdOutlastsTheStartTimeout(t *testing.T, c *lab.Cluster, w *lab.Host) {
	lab.Layout{Files: map[string]string{dropIns + "override.conf": lab.Service("TimeoutStartSec=3")}}.Apply(w)
	w.InstallAgent(longWindow)
	undo := slowBinary(w)
	join := c.StartJoin(w, lab.JoinOptions{})
	c.StaysUnregistered(w.Name, 12*time.Second)
	w.Run("systemctl daemon-reload")
	c.StaysUnregistered(w.Name, 2*time.Second)
	undo()
	w.Configure(tinyWindow)
	join.Succeeds()
	registeredWithID(t, c, w.Name)
	if journal := w.Journal("kubelet"); strings.Contains(journal, "operation timed out") {
		t.Fatalf("kubelet's start timed out:\n%s", journal)
	}
	equal(t, "the timeout after the next reload", w.Run("systemctl daemon-reload; systemctl show -P TimeoutStartUSec kubelet"), "3s")
}

func kubeadmUpgradeKeepsTheID(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	c.Join(w)
	id := registeredWithID(t, c, w.Name)
	// An upgrade to 1.34 moves the runtime's flag into a new file, and writes the other flags again.
	c.Must("PATCH", "/api/v1/nodes/"+w.Name, `{metadata: {annotations: {kubeadm.alpha.kubernetes.io/cri-socket: "unix:///run/containerd/containerd.sock"}}}`)
	w.Run(`rm -f /var/lib/kubelet/instance-config.yaml
		sed -i 's,"$, --container-runtime-endpoint=unix:///run/containerd/containerd.sock",' ` + flagsFile + `
		kubeadm upgrade node --ignore-preflight-errors=all`)
	equal(t, "whether kubeadm left its flags as they were", strings.Contains(w.Run("cat "+flagsFile), "container-runtime-endpoint"), false)
	slowBinary(w)
	again, _ := comesBackAs(t, c, w, func() { w.Run("systemctl restart kubelet") })
	equal(t, "the ID after the upgrade", again, id)
	equal(t, "the number of --provider-id flags", strings.Count(w.KubeletArgs(), "--provider-id"), 1)
}
